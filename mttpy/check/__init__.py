"""Finding mistakes in an INI without running it."""
