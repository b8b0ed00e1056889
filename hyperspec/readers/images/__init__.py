"""Cubes, ENVI files, and the rasters, points and polygons that label them."""
