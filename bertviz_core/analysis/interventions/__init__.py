"""Explain a prediction by changing the forward pass: ablation, activation patching and attribution."""
