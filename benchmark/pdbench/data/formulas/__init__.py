"""The parts of `data/expressions.py`: what an expression may say, how its columns are read, and DuckDB."""
