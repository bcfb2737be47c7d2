"""What a model is trained to do: fill masks, classify, tag, answer, compare texts and generate."""
