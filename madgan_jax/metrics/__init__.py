"""Scores of samples: arrays in, numbers out."""
