"""Showing progress and results in a terminal."""
