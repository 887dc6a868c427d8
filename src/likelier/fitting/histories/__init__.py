"""Fitting on histories: what the pipeline needs to read, teach and report on them."""
