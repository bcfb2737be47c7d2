"""Controls and pictures that several pages add to their views. Their scripts are in web/."""
