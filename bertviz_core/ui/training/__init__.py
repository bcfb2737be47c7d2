"""What the three training pages share: the recipe's controls, the user's data, the player and the list of runs."""
