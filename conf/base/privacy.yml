# yaml-language-server: $schema=../../docs/privacy.schema.json
version: 1
models:
  classifier:
    train: {X: X_train, y: y_train}
    test: {X: X_test, y: y_test}
    subject: {column: subject}
    scoring: accuracy
    threshold: 0.05
    coarsen: true
    limits: {identification: 0.8}
    contracts: {signals: conf/base/contracts/signals.yml}
    declared:
      controller: None. This is a demonstration on public research data.
      purpose: Recognise which of seven shoulder exercises a smartwatch's wearer is doing.
      legal_basis: Not claimed. A real project names its basis under GDPR Art. 6 here.
      retention: Until `make clean` deletes the data folder.
      recipients: Nobody. The data stays on this computer.
