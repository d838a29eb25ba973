"""Attention with fixed weights taken from the theory."""
