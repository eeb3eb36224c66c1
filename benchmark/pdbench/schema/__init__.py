"""The types that every floor shares: loans, predictions, metrics, tables and findings."""
