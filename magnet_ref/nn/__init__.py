"""Layers, heads, losses and the training loop. Nothing here knows of labels, settings or files."""
