"""BERT in one file, the exercises that are cut from it, and their checker."""
