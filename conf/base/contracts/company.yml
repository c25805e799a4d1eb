# What the three simulated companies agree on.
version: 1
min_rows: 5000
columns:
  household: {type: integer, unique: true}
absent: [name, address]
