"""The trained model and its files."""
