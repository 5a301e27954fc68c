"""INI text to a document, and values to strings."""
