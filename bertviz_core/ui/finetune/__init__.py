"""The parts of the fine-tuning page."""
