"""Training a PyTorch module on noisy labels."""
