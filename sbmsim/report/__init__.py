"""Running study files, and writing their figures, claims.json and report.html."""
