"""The checks, one to a file. `table` lists them. None reads a file or a row."""
