"""The Hugging Face hub: its cache on this computer, and the only code that uses the network."""
