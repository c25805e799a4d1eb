"""Taking in features, labels and ids once, and preparing them for models."""
