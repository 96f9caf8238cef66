"""Metrics with intervals, nearest neighbours and copies."""
