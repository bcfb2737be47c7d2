"""The views of the next-sentence lesson."""
