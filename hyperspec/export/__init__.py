"""A run's models, made to leave it: in memory, as a model file, or as an equation."""
