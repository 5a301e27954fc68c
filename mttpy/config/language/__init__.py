"""Evaluating values: variables, funclets and the lists that multiply them."""
