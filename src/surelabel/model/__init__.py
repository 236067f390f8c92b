"""Whatever fits several models: cross-fitting, the training methods and SureClassifier."""
