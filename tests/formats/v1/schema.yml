version: 1
columns:
  sex: {values: [F, M]}
  merit: {min: -1, max: 2}
  age: {min: 18, max: 80, cuts: [40]}
  region: {buckets: {cold: [north], warm: [south]}, other: elsewhere}
  joined: {min: 2015-01-01, max: 2027-01-01, draft: true, missing: true}
