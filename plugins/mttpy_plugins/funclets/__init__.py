"""The funclets of the INI language."""
