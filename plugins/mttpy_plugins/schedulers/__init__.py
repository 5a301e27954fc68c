"""Batch systems, and other sources of hosts."""
