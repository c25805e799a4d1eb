# Round bounds that anyone could name without seeing the survey.
version: 1
columns:
  income: {min: 0, max: 200}
  assets: {min: -100, max: 300}
  age: {min: 25, max: 65}
  sex: {values: [Female, Male]}
  has_account: {values: [0, 1]}
