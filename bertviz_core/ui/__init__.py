"""What pages share. Only draw.py and shell.py know Streamlit; the rest makes and holds plain values."""
