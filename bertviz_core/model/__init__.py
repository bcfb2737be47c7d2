"""The Transformer in plain torch. Read attention.py, block.py, embeddings.py, bert.py and heads.py, in that order."""
