window_seconds: 2
test_share: 0.25
forest:
  n_estimators: 100
  random_state: 0
saver_features: [income, assets, age]
