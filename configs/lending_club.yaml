# Can a model built on application data beat Lending Club's own pricing on its 2011 loans?
#
# Data: Lending Club's loans of 2007 to 2011, from the R package LendingClubData. Export them as CSV, with
# Lending Club's column names, to the path below.
# The outcome is a charge-off at any time in a loan's life of up to five years. The file is too short for a gap of that
# length, so the study sets none, and the report says so.
title: Lending Club, 2011 vintage, lifetime charge-offs
data:
  path: data/lending_club_2007_2011.csv.gz
  date: issue_d
  target:
    column: loan_status
    bad: [Charged Off, "Does not meet the credit policy. Status:Charged Off"]
    good: [Fully Paid, "Does not meet the credit policy. Status:Fully Paid"]
  horizon_months: 60
  observed_until: 2017-03
  # Not total_rec_prncp, recoveries or last_pymnt_d, which are known only after the outcome.
  features: [loan_amnt, term, annual_inc, dti, delinq_2yrs, inq_last_6mths, mths_since_last_delinq,
             open_acc, pub_rec, revol_bal, revol_util, total_acc,
             emp_length, home_ownership, verification_status, purpose, addr_state]
  segments: [grade, purpose, term]
  exposure: loan_amnt
split: {test_from: 2011-01-01, test_months: 12, calibration_months: 3, gap_months: 0}
# The interest rate is the lender's frozen model. It only ranks loans, so a map turns it into PDs.
champion: {name: lender, type: calibrated, base: interest_rate, method: platt}
challengers:
  - {name: interest_rate, type: scored, column: int_rate, kind: rank, higher_is: riskier}
  - {name: scorecard, type: woe_logistic}
  - {name: xgb, type: xgboost}
  - {name: xgb_isotonic, type: calibrated, base: xgb, method: isotonic}
evaluation:
  payout: {currency: USD}
output:
  mlflow: {experiment: lending-club}
