"""A trained model and its file, and applying it to new spectra and cubes."""
