"""`type: woe_logistic`: optimal bins, a selection of features, and logistic regression on their WOE."""
