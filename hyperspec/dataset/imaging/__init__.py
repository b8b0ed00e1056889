"""From a cube and its labels to rows of spectra."""
