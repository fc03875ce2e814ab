"""What a trained run can do besides sampling."""
