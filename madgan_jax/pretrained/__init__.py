"""Pretrained networks, and their weight files."""
