"""Figures and pages, drawn from plain result objects."""
