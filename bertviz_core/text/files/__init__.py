"""Users' files: a corpus for pre-training, or labelled rows for fine-tuning. A file is its name and its bytes."""

from bertviz_core.text.files.corpus import Corpus, read_corpus
from bertviz_core.text.files.decoding import MAX_BYTES, FileError
from bertviz_core.text.files.labelled import LabelledTexts, read_labelled

__all__ = ["MAX_BYTES", "Corpus", "FileError", "LabelledTexts", "read_corpus", "read_labelled"]
