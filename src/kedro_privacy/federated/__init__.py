"""Models that companies train together, each on its own table."""
