"""Surfaces: fixed sets of questions with their head, loss and headline, declared as data."""
