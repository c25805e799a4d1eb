"""Accuracy, fairness and explanations, in-house or for someone who never sees the data."""
