"""Modules that install an MPI or build a test suite."""
