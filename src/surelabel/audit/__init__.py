"""Wrong labels from probabilities: Confident Learning, false-discovery control and the noise rate."""
