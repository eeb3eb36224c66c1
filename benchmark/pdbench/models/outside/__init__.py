"""Models made by others: a column of scores (`type: scored`), and any scikit-learn class (`type: sklearn`)."""
