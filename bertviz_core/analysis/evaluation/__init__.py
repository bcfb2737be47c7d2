"""A classifier over a whole file: its answers, its mistakes, and their causes."""
