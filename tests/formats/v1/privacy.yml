models:
  model:
    audit:
      epsilon: 4
      expect:
        merit:
          effect: raises
      schema: schema.yml
    budget:
      epsilon: 8
    coarsen: true
    contracts:
      table: contract.yml
    declared:
      controller: Example Ltd
      legal_basis: Art. 6(1)(b)
      purpose: Pricing
      retention: Two years
    justifications:
      age: A sample
      merit: A sample
    limits:
      demographic_parity_difference: 0.6
      singling_out: 1
    releases:
      shared:
        drop:
        - y
        - merit
        - age
        epsilon: 1
        schema: schema.yml
        source: table
    sensitive:
    - sex
    subject:
      column: id
    test:
      X: X_test
      y: y_test
    baseline: 0.873266  # balanced_accuracy, before any minimising
    threshold: 0.05
    train:
      X: X_train
      y: y_train
    waivers:
    - approver: DPO
      check: limit.singling_out
      expires: '2999-01-01'
      reason: A sample
version: 1
portraits:
  joint:
    allow_embedded: true
    declared:
      controller: Example Ltd
      legal_basis: Art. 6(1)(b)
      purpose: Pricing
      retention: Two years
    min_gain: 0.01
