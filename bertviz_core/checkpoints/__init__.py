"""Real weights, from the model hub or a folder, into our own modules. The only code that uses the network."""
