"""What all visitors share: who is asking, the host's settings, the open models, the queue, the cache and the routes."""
