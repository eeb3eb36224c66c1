"""What is read for a lifetime study: each loan's history, term structures made elsewhere, and the economy."""
