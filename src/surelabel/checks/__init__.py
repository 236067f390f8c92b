"""The record of checks: how each row was chosen, the role that it gets, and what weakens a claim."""
