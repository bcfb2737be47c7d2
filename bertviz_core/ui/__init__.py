"""Shared Streamlit widgets, caches and URL state. The only package that imports streamlit."""
