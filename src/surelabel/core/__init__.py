"""What every other package needs: labels, probabilities, the verified split, guarantees and the store."""
