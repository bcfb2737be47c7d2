"""A checkpoint's tokenizer, built with the `tokenizers` library as transformers would build it."""
