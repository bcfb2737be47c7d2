"""Presenting a deck: the projector, its polls, and what a tab tells the class."""
