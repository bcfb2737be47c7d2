"""Files for a tagger and a QA model. A language model wrote them for this project, so they are model-labelled."""

from pathlib import Path

ENTITIES_FILE = Path(__file__).with_name("example-entities.conll")  # with the four types of CoNLL-2003
QUESTIONS_FILE = Path(__file__).with_name("example-questions.json")  # in the format of SQuAD 1
