"""A run's models, rebuilt to leave it: in memory, as a model file, or as an equation."""
