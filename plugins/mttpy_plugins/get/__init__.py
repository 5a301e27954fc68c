"""Modules that fetch sources."""
