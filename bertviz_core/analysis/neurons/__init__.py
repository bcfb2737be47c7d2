"""The neurons of the feed-forward layers: which carry an answer, and which texts activate them."""
