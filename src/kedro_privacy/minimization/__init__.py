"""Choosing the least identifying view of a table that still serves the task."""
