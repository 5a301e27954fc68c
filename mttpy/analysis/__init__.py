"""Conclusions drawn from results."""
