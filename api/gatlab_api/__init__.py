"""HTTP: routes, errors, tokens and the web page. Never loads torch or numba."""
