"""How the test loans are divided: by fold, segment and period."""
