"""The parts of the Copy task page."""
