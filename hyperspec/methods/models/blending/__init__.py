"""The parts of the `blend` model."""
