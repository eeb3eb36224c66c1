"""The sections that frame those of the analyses. They belong to every report."""
