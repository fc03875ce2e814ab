"""The settings of a run: their types, where each comes from, and older formats."""
