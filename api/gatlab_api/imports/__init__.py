"""Importing a dataset, in a process of its own."""
