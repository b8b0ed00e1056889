"""A model in its next season: `validate`, `pick` and `update`."""
