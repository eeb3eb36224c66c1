# A behavioural study straight from a monthly table: pdbench builds the outcome.
#
# Data: simulated. `python experiments/panels/simulate.py configs/data/mortgage_months.csv` writes it.
title: Mortgages, monthly snapshots (simulated)
data:
  path: data/mortgage_months.csv
  where: product <> 'staff'
  derive: {ltv: balance / house_value}
  date: month_end
  id: loan_id
  obligor: customer_id
  default_when: dpd >= 90 or status = 'written off'
  exit_when: status = 'prepaid'
  exposure: balance
  lgd: 0.2
  realised_loss: loss
  features: [bureau_score, ltv, dpd]
split: {test_from: 2023-01-01}
champion: {name: production, type: scored, column: pd_production}
challengers:
  - {name: scorecard, type: woe_logistic}
