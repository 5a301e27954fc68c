"""The built-in plugins. Like any others, they import only `mttpy.api`."""
