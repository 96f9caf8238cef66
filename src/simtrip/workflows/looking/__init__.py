"""The commands that show a collection or a model."""
