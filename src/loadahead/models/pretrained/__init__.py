"""Models with pretrained weights."""
