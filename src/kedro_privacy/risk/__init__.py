"""Attacks that measure how far a table exposes the people in it."""
