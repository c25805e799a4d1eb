version: 1
other_columns: false
columns:
  subject: {type: integer}
  recording: {type: integer}
  exercise: {values: [PEN, ABD, FEL, IR, ER, TRAP, ROW]}
  # Acceleration in g, and rotation in radians a second.
  ax: &acceleration {min: -16, max: 16}
  ay: *acceleration
  az: *acceleration
  wx: &rotation {min: -35, max: 35}
  wy: *rotation
  wz: *rotation
