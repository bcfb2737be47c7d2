"""Training: one loop (loop.py), the tasks that it runs, saved runs, and background jobs."""
