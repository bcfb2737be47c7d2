"""Short reviews for the fine-tuning page. A language model wrote them for this project, so they are model-labelled."""

from pathlib import Path

EXAMPLE_FILE = Path(__file__).with_name("example-reviews.csv")  # a third of them, for Your data
# Made from templates, for the example in which some training labels are wrong.
MISLABELLED_TRAINING_FILE, MISLABELLED_TEST_FILE = (EXAMPLE_FILE.with_name(f"shop-{n}.csv") for n in ("train", "test"))


def built_in_reviews() -> list[tuple[str, str]]:
    """Each review with its label."""
    _header, *lines = Path(__file__).with_name("reviews.tsv").read_text(encoding="utf-8").splitlines()
    return [(text, label) for text, _, label in (line.rpartition("\t") for line in lines)]
