"""The one training loop, and teaching the open head with it."""
