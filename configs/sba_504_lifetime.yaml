# Seven-year term structures of charge-offs on small-business loans: hazard models against a three-year scorecard.
#
# Data: the US Small Business Administration's 504 programme, as for sba_504.yaml.
# Selection bias: in the extract this config was written for, loans still active in 2014 had been removed. The later a
# vintage, the more of its good loans it lacks, so its observed defaults are overstated and every model looks too low.
# The file gives no day of repayment, so a repaid loan counts as one that never defaults, and there is no hazard of exit.
title: SBA 504 loans, lifetime charge-offs (active loans removed, so late vintages overstate risk)
data:
  path: data/sba_504.csv.gz
  date: ApprovalDate
  default_date: ChargeOffDate
  horizon_months: 36                    # hardly any loan is charged off sooner
  observed_until: 2014-01-31
  features: [GrossApproval, TermInMonths, BusinessType, ProjectState]
  segments: [BusinessType]
  exposure: GrossApproval
  lgd: 0.7                              # an assumption, for provisions and capital
split: {test_from: 2000-01-01, test_months: 36}   # later vintages are more biased still
lifetime: {horizons: [36, 60, 84]}
champion: {name: scorecard, type: woe_logistic}
challengers:
  - {name: hazard_scorecard, type: hazard, learner: woe_logistic}
  - {name: hazard_xgb, type: hazard, learner: xgboost}
evaluation:
  payout: {currency: USD}
  capital: {asset_class: corporate, sales_millions: 5}
output:
  mlflow: {experiment: sba-504}
