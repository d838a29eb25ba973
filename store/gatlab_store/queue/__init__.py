"""Jobs and their shards: submitting, claiming, leasing and finishing them."""
