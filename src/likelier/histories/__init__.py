"""Transaction histories as state: from a table of events or a request to a pooled vector."""
