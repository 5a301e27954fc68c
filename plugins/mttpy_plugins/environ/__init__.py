"""Environment modules, containers and other places to run a command in."""
