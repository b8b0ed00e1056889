"""Arithmetic on bands that learns nothing, shared by the methods and by the masks of cubes."""
