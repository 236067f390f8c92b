"""Shares, gaps and accuracy by the true labels, from a job's checks."""
