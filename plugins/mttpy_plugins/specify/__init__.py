"""Modules that list a suite's tests."""
