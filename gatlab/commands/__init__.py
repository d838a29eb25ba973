"""The commands. Each module has `register(app)`, and imports what is heavy only when a command runs."""
