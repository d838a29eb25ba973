"""What all routes share: access, errors, waiting, monitoring and documentation."""
