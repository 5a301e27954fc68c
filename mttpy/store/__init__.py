"""What stays in the scratch: journals, products and history."""
