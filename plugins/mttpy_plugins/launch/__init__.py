"""Launchers, and keeping a job on its share of the allocation."""
