"""The four parts of the Tokens lesson."""
