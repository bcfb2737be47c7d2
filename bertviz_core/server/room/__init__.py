"""The lecture room, outside Streamlit: the students' /join, the teacher's /remote, and the news that both follow."""
