"""Whatever fits several models: the methods, SureClassifier and the audit of a table."""
