"""Errors, statuses, intervals, digests and files: what every other package stands on."""
