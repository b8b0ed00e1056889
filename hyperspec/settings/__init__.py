"""What users set, in a study file or with `--set`: reading it, checking it, and saying where it is wrong."""
