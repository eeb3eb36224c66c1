# The study that `pdbench demo` runs. Every loan in it is simulated.
title: Personal loans (simulated demo)
data:
  path: simulated_loans.csv
  date: origination_date
  target: default_12m
  horizon_months: 12
  observed_until: 2025-06-30           # later cohorts are immature, and are excluded whole
  id: loan_id
  obligor: customer_id
  exposure: balance
  lgd: 0.55
  features: [bureau_score, income, debt_to_income, utilisation, recent_searches, months_in_job,
             purpose, home_status]
  special_values: {bureau_score: [-9, -8]}   # no bureau file; a file too thin to score
  segments: [channel, region]
split: {test_from: 2023-01-01, test_months: 9, folds: 2, calibration_months: 6}
champion: {name: production, type: scored, column: pd_production}
challengers:
  - {name: scorecard, type: woe_logistic}
  - {name: xgb, type: xgboost, monotone: {utilisation: increasing, debt_to_income: increasing}}
  - {name: xgb_by_channel, type: calibrated, base: xgb, method: auto, by: channel}
evaluation:
  payout: {currency: EUR}
  money: {margin: 0.08}
output:
  mlflow: {experiment: demo}
