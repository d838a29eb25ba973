"""The commands. Each module adds its own with `register(app)`, and imports what is heavy only when they run."""
