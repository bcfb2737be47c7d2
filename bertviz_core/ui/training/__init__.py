"""What the three training pages share: the recipe's controls, the user's own data, the player and the list of runs."""
