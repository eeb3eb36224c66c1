"""What can be done with a study: run, check, monitor, draft, score, report and audit."""
