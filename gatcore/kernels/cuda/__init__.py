"""The two operators in Triton: fixed-weight attention in `backend`, and the trainable one in `operator`."""
