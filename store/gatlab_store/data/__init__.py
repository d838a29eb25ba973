"""What the service keeps for people: datasets, results and tokens."""
