"""INI files of other tools."""
