"""Evaluate a sentence classifier on a file: metrics, slices and shortcut features."""
