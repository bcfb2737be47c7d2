"""The parts of the Positions lesson."""
