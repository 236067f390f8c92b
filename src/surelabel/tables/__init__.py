"""Reading users' files, and writing them back."""
