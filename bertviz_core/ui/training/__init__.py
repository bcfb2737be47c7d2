"""What the three training pages share: the server's jobs, the controls, the player and the shelf of runs."""
