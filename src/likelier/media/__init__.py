"""Images and video in a state: finding them, checking them and decoding them.

Only `images` and `videos` need the `media` extra, and they are imported on first use.
"""
