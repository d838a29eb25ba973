"""The constant that scores, kernels and formulas all share."""

LEAKY_SLOPE = 0.2
"""LeakyReLU's slope β below zero, as in both papers."""
