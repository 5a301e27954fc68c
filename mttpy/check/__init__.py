"""Looking at an INI file without running it: its mistakes, where its values come from, and what it may contain."""
