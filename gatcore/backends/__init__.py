"""Interchangeable engines that evaluate fixed-weight attention."""
