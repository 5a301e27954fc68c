"""Single-file tests for mttpy."""
