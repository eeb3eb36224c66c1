# A rolling study of five-year charge-offs on small-business loans, through the years that led to 2008.
#
# Data: the US Small Business Administration's 504 programme, from its public "7(a) and 504 FOIA" loan files.
# Save the loans approved from 1990 to 2013 as CSV, with SBA's column names, to the path below.
# Selection bias: in the extract this config was written for, loans still active in 2014 had been removed. Late
# vintages therefore keep their defaults but lack most of their good loans, and overstate risk.
title: SBA 504 loans, 60-month charge-offs (active loans removed, so late vintages overstate risk)
data:
  path: data/sba_504.csv.gz
  date: ApprovalDate
  default_date: ChargeOffDate
  horizon_months: 60
  observed_until: 2014-01-31
  features: [GrossApproval, TermInMonths, BusinessType, ProjectState]
  segments: [BusinessType]
  exposure: GrossApproval
  lgd: 0.7                              # an assumption, for provisions
  realised_loss: GrossChargeOffAmount
# Each fold trains on eight years, calibrates on two, waits out the horizon, and tests on one.
split: {test_from: 2005-01-01, test_months: 12, folds: 3, train_months: 96, calibration_months: 24}
champion: {name: scorecard, type: woe_logistic}
challengers:
  - {name: xgb, type: xgboost}
  - {name: xgb_calibrated, type: calibrated, base: xgb, method: auto}
evaluation:
  payout: {currency: USD}
output:
  mlflow: {experiment: sba-504}
