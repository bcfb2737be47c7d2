"""The lecture room, outside Streamlit: the students' /join, the teacher's /remote, and their live updates."""
