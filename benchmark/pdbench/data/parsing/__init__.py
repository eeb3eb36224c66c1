"""From a `Column` to numbers, dates, levels or ids. Where two readings fit, ask."""
