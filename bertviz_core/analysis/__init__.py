"""Questions put to a model: the arithmetic behind every page."""
