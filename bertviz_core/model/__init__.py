"""The Transformer in plain torch. Read attention.py, block.py, embeddings.py, transformer.py and heads.py in turn."""
