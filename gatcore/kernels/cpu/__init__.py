"""The two operators in numba: fixed-weight attention in `backend`, and the trainable one in `operator`."""
