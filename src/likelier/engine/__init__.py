"""The tree engine: tokens in, hidden states out, with each state read once.

It knows nothing of text or questions. See docs/architecture.md.
"""
