"""The text of a paper, and its Word file."""
