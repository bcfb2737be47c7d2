"""The parts of the Masking page."""
