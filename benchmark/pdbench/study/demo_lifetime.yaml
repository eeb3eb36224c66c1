# The study that `pdbench demo --lifetime` runs. Every loan and every economic figure in it is simulated.
title: Personal loans over three years (simulated demo)
data:
  path: simulated_histories.csv
  date: origination_date
  default_date: default_date
  exit_date: repaid_date
  observed_until: 2025-06-30
  id: loan_id
  obligor: customer_id
  exposure: balance
  lgd: 0.55
  features: [bureau_score, income, debt_to_income, utilisation, recent_searches, months_in_job,
             purpose, home_status]
  special_values: {bureau_score: [-9, -8]}
  segments: [channel]
split: {test_from: 2022-01-01}
lifetime:
  horizons: [12, 24, 36]
  economy: {path: simulated_economy.csv, date: month, series: [unemployment]}
  scenarios:                           # each series' level, so many months after a loan's date
    base: {weight: 0.6}
    downturn: {weight: 0.3, series: {unemployment: {12: 8.5, 36: 7}}}
    upturn: {weight: 0.1, series: {unemployment: {12: 4.5, 36: 4}}}
champion: {name: production, type: scored, column: pd_production}   # a 12-month PD, extended
challengers:
  - {name: hazard_scorecard, type: hazard, learner: woe_logistic}
  - {name: hazard_xgb, type: hazard, learner: xgboost}
evaluation:
  payout: {currency: EUR}
  capital: {asset_class: retail_other}
output:
  mlflow: {experiment: demo}
