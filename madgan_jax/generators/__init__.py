"""The mixture of generators: its latents, its weights, and its start from the data."""
