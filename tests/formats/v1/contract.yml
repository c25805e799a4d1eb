version: 1
min_rows: 10
other_columns: true
absent: [name]
columns:
  age: {type: integer, min: 18, max: 80}
  sex: {values: [F, M], missing: true}
