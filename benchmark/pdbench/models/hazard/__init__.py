"""Monthly hazards of default and of exit."""
