"""A job's store and folder, check files and their importer, and a run's folder."""
