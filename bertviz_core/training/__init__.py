"""Training: one loop (trainer.py), the tasks that it runs, saved runs, and background jobs."""
