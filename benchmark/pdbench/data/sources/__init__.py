"""From files and DataFrames to a `Table`: columns as the source holds them."""
