"""What attention heads do over many texts: their patterns, and the syntax that they follow."""
