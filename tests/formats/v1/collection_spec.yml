# A column with no ranges or categories is kept exactly.
version: 1
columns:
  merit:
    ranges:
      cuts: [0.3]
      values: [0.0, 1.0]
