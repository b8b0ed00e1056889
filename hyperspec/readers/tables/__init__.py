"""Tables of spectra and of lab values: text, workbooks, MATLAB files and data frames."""
