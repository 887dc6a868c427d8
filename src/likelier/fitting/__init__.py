"""Learning fixed questions from labels. `pipeline` reads as the whole of it."""
