"""Real weights, from the Hugging Face hub or a folder, into our own modules."""
