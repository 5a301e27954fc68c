"""Starting, watching and ending programs."""
