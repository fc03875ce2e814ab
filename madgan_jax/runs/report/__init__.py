"""Views of the log: a web page, and events for TensorBoard."""
