# A study of grouped rows: one-year defaults of rated companies, counted by grade and year.
#
# Data: Standard & Poor's counts of obligors and defaults from 1981 to 2000, as `SP_defaults` in the R package qrmdata.
# Save them as CSV, with the columns year, rating, Obligors and Defaults, to the path below.
# A company that is rated for several years counts once in each, since the counts do not say which is which.
# The models are judged from 1993 on. The champion's long-run default rates take all twenty years.
title: S&P grades, one-year defaults
data:
  path: data/sp_defaults_1981_2000.csv
  date: year
  period_day: first                     # each cohort is formed at the start of its year
  observed_until: 2001-01-01
  count: Obligors
  target: Defaults
  features: [rating]
  segments: [rating]
split: {test_from: 1993-01-01}
champion:
  name: master_scale
  type: scored
  column: rating
  kind: grade
  scale: {A: 0.0005, BBB: 0.002, BB: 0.008, B: 0.035, CCC: 0.15}   # illustrative, not S&P's own
challengers:
  - {name: scorecard, type: woe_logistic}
output:
  mlflow: {experiment: sp-grades}
