"""Labelled states: reading them, and drawing training batches from them."""
