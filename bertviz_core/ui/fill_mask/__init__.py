"""The parts of the Fill the mask page."""
