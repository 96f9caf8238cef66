"""Typed settings, and one TOML file for each system."""
