"""The tables and every change of state."""
