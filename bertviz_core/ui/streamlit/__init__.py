"""Draws views with Streamlit, inside the frame that every page shares. The browser's half is in web/."""
