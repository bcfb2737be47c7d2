"""The architectures that our own model runs: how their config keys and tensor names map to ours."""
