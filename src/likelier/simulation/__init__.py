"""Simulated customers for each built-in surface, to try the product without any real data."""
