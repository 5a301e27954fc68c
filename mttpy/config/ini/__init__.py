"""Reading an INI file into a document of unevaluated text."""
