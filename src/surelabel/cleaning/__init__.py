"""Cleaning a table with the fewest checks, up to a certificate."""
