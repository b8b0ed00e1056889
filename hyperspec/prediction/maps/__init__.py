"""Predictions for the pixels of a cube, as GeoTIFFs with a preview and a summary."""
