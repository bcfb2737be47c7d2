"""The head atlas's built-in text, and its small treebank. Both were written for it; the parses are model-labelled."""

from functools import cache
from pathlib import Path

from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.text.files.decoding import read_files
from bertviz_core.text.files.passages import Passage
from bertviz_core.text.files.treebank import ParsedSentence, read_treebank

SAMPLE_TREEBANK = Path(__file__).with_name("atlas_sample.conllu")

SAMPLE_TEXT = (
    ("The ferry left the harbour at dawn.", "By noon, the ferry was far from land."),
    ("Maya baked bread for her neighbours.", "They ate the bread while it was warm."),
    ("The beekeeper opened the hive slowly.", "Not one bee stung her."),
    ("Why did the lights go out?", "A storm had brought down the power line."),
    ("Our team lost the first match.", "We trained hard, and won the second match."),
    ("Glaciers carve deep valleys.", "When the ice melts, lakes fill the valleys."),
    ("The council approved a new bridge.", "Work will begin in March, the mayor said."),
    ("I ordered soup, salad and coffee.", "The soup was cold, but the coffee was good."),
    ("Please switch off the printer.", "Then wait a minute and switch it on again."),
    ("An old fox watched the hens.", "The farmer's dog watched the fox."),
    ("Omar has never seen the sea.", "His sister promised to take him there."),
    ("Prices rose sharply last winter.", "Many families stopped heating their homes."),
    ("The doctor read the report twice.", "She could find nothing wrong."),
    ("Volcanoes can sleep for centuries.", "Small earthquakes often warn of an eruption."),
    ("Could you lend me your umbrella?", "I left my umbrella on the train."),
    ("The orchestra played a forgotten symphony.", "Nobody coughed until the last note had faded."),
    ("Children learn languages quickly.", "Adults, however, need years of practice."),
    ("The film that we saw was unwatchable.", "Half of the audience walked out!"),
    ("A thief stole two paintings on Friday.", "Police found the paintings in a barn."),
    ("If it rains, the game will be cancelled.", "Tickets can be returned at the gate."),
)


def sample_passages(model: LoadedModel) -> tuple[Passage, ...]:
    """A model that was trained here knows few words, so it gets its own examples."""
    return tuple((example.text, example.pair) for example in model.examples) or SAMPLE_TEXT


@cache
def sample_treebank() -> list[ParsedSentence]:
    return read_treebank(read_files(SAMPLE_TREEBANK)).sentences
