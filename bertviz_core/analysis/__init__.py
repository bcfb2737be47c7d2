"""What the Python API and the pages compute from a model. What one page alone needs is in that page's folder."""
