# A fuller study of the demo's book, with a master scale, a rule of the bank's own, and every report format.
#
# Data: simulated. `pdbench demo` writes it to the path below, beside the shorter config that it runs.
title: Personal loans, annual review (simulated)
data:
  path: ../reports/demo-data/simulated_loans.csv
  date: origination_date
  target: default_12m
  observed_until: 2025-06-30
  id: loan_id
  obligor: customer_id
  exposure: balance
  lgd: 0.55
  features: [bureau_score, income, debt_to_income, utilisation, recent_searches, months_in_job,
             purpose, home_status, channel]
  special_values: {bureau_score: [-9, -8]}
  segments: [channel, purpose]
split: {test_from: 2023-07-01, calibration_months: 6, train_months: 24}
champion: {name: production, type: scored, column: pd_production}
challengers:
  - {name: scorecard, type: woe_logistic, params: {max_bins: 6}}
  - {name: scorecard_by_channel, type: calibrated, base: scorecard, method: auto, by: channel}
  - {name: xgb, type: xgboost, monotone: {utilisation: increasing, bureau_score: decreasing}}
  - {name: xgb_isotonic, type: calibrated, base: xgb, method: isotonic}
evaluation:
  grades: {A: 0.015, B: 0.03, C: 0.06, D: 0.12, E: 0.25, F: 1.0}
  backtests: {purpose: pricing}
  money: {margin: 0.08, cutoff: 0.12}
  payout: {currency: EUR}
decision:
  gini_margin: 0.02
  rules:
    - {metric: gini, at_least: 0.4}
output:
  formats: [html, word, excel]
  mlflow: {experiment: demo, register: personal-loans-pd}
seed: 7
