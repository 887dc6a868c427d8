"""Pretrained networks behind two small interfaces: see `base`."""
