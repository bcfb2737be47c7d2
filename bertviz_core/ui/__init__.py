"""The page API: views as plain values, their settings, and the registry. Only ui/streamlit imports Streamlit."""
