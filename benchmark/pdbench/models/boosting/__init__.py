"""`type: xgboost`: gradient-boosted trees on our own encoding."""
