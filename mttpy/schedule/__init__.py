"""Deciding what runs when, and on which slots."""
