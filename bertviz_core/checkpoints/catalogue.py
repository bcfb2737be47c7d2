"""The models that the picker offers, and the short names that people know them by."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    name: str
    repo: str
    title: str
    megabytes: int


DEFAULT_MODEL = "bert-base-uncased"
MULTILINGUAL_MODEL = "bert-base-multilingual-cased"

CATALOGUE = {
    entry.name: entry
    for entry in (
        Entry(DEFAULT_MODEL, "google-bert/bert-base-uncased", "Base", 440),
        Entry("bert-base-cased", "google-bert/bert-base-cased", "Cased", 436),
        Entry(MULTILINGUAL_MODEL, "google-bert/bert-base-multilingual-cased", "Multilingual", 714),
        Entry("bert-large-uncased", "google-bert/bert-large-uncased", "Large", 1345),
        Entry("bert-tiny", "google/bert_uncased_L-2_H-128_A-2", "Tiny", 18),
    )
}


def repo_id(name: str) -> str:
    """The hub's id for a name. Each model must have one id, or the cache would hold it twice."""
    return CATALOGUE[name].repo if name in CATALOGUE else name


def short_name(name: str) -> str:
    return next((entry.name for entry in CATALOGUE.values() if entry.repo == name), name)
