"""The INI files that ship with mttpy."""
