"""Secure multi-party computation: encrypted messages, masked sums and Beaver products."""
