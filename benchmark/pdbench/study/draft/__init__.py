"""`pdbench init`: draft a config from a file of loans."""
