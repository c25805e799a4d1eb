"""Local differential privacy: noise, its accounting, and estimates back from it."""
