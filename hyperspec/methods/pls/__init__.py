"""The PLS kernel, and the cross-validation that the PLS model and the PLS-based selectors share."""
