"""Sections to a graph of stages, and stages to jobs."""
