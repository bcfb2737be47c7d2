"""What pages share. shell, draw, widgets and sidebar know Streamlit; the rest makes and holds plain values."""
