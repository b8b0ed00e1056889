"""What a run folder's tables amount to, for the tables, the figures and the text alike."""
