"""Prediction sets from probabilities: scores, calibration, metrics and planning."""
