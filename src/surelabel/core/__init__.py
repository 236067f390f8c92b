"""What every other package needs: labels, probabilities, guarantees and the stored format."""
