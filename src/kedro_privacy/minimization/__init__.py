"""Choosing the least identifying view of a table that keeps the model's score."""
