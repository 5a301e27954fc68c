"""The INI dialect of MTT's Python client, translated to the native one."""
