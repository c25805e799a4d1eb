version: 1
min_rows: 9000
columns:
  household: {type: integer, unique: true}
  income: {min: 0}
  assets: {type: number}
  age: {min: 25, max: 65}
  sex: {values: [Female, Male]}
  has_account: {values: [0, 1]}
