# Options for `kedro run --config kedro.yml`.
run:
  runner: SequentialRunner
