"""From each party's table to rows that a model can take."""
