"""The parts of the Head atlas page."""
