"""A teacher's decks, and what the class answers. Nothing here knows a page or a model."""
