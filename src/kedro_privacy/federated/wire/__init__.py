"""How roles talk: sealed messages, masked sums and Beaver products."""
