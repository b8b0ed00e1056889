"""Strategies with which `tune` explores a parameter space."""
