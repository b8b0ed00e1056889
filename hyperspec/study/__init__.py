"""A run from top to bottom, and rebuilding a run's models."""
