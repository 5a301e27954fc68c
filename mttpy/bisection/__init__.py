"""Finding the commit that broke a test or slowed it down."""
