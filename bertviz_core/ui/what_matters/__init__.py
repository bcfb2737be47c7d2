"""The parts of the What matters page."""
