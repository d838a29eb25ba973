"""The two operators in plain torch. They are the definitions that the fast kernels are held to."""
