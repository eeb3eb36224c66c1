"""Judge a study's frozen models on newer loans."""
