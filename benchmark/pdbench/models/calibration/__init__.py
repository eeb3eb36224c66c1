"""`type: calibrated`: maps from the scores of another model to PDs."""
