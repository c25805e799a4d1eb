"""Data contracts, checked by Great Expectations."""
