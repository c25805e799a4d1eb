"""The policy, the checks, and the record that binds them to a stored model."""
