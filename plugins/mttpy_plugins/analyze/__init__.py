"""Figures, sub-results and verdicts from logs."""
