"""Users' files: tables, check files, probabilities, a run's folder and the exported table."""
