"""Celery workers: wake-ups, running shards and recovery."""
