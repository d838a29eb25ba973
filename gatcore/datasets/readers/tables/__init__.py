"""Node and edge tables, whatever file they come from."""
