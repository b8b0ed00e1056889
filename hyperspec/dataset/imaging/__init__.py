"""From cubes to rows of spectra: labelled pixels, or the means of plots and objects."""
