"""A folder for each page. bertviz_core/ui/registry.py lists them."""
