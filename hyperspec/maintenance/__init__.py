"""Keeping a model fit for a new site or season: `validate`, `pick` and `update`."""
