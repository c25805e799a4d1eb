version: 1
project: .
dataset: a
batch: b
id_column: id
label: churn
columns:
- age
profile_columns: []
contract: contract.yml
models:
- forest
partitions:
- vertical
partners:
  shop: abababababababababababababababababababababababababababababababab
acknowledge: []
min_customers: 1000
min_batch: 1
min_leaf: 20
max_leaves: 10000
max_runs: 10
max_batches: 100
