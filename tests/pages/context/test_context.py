"""Words in context, without a browser."""

import itertools
import math

import pytest
import torch
from torch.nn.modules.module import register_module_forward_pre_hook

from bertviz_core.analysis.contexts import ANY_TWO, OTHER_SENSE, SAME_SENSE
from bertviz_core.errors import NotFiniteError
from bertviz_core.model.transformer import Transformer
from bertviz_core.text.words import find_word
from pages.context import geometry, queued, readings
from pages.context.words import WORDS
from tests import oracle, snippets, views


def run(**settings):
    return views.run("context", model="bert-tiny", **settings)


def own(text, **settings):
    return views.enter(run(view="own", **settings), "Sentences", text)


def reference_vector(text, word):
    tokens, result = oracle.outputs(oracle.TINY, text)
    return torch.cat(result.hidden_states)[:, tokens.index(word)]


@pytest.mark.parametrize("word", WORDS)
def test_each_word_has_thirty_uses_one_to_a_sentence(word):
    texts = [*WORDS[word].texts, WORDS[word].example]
    assert len(set(texts)) == 31
    assert [text for text in texts if [text[slice(*span)] for span in find_word(word, text)] != [word]] == []


def test_the_cosines_and_the_nearest_uses_are_those_of_transformers(tiny):
    view, bank = run(), WORDS["bank"]
    vectors = [reference_vector(text, "bank") for text in (*bank.texts, bank.example)]
    cosines = {
        pair: torch.cosine_similarity(*(vectors[at] for at in pair)) for pair in itertools.combinations(range(31), 2)
    }
    for name, is_same in ((SAME_SENSE, True), (OTHER_SENSE, False)):
        chosen = [
            value for (a, b), value in cosines.items() if b < 30 and (bank.labels[a] == bank.labels[b]) == is_same
        ]
        assert view.tables["Cosines by layer"][name].tolist() == pytest.approx(
            torch.stack(chosen).mean(0).tolist(), abs=1e-5
        )
    ranked = sorted(range(30), key=lambda at: -cosines[at, 30][2])[:5]
    data = view.figures[0].data
    assert data["nearest"][2][30] == ranked
    assert data["cosines"][2][30] == pytest.approx([cosines[at, 30][2].item() for at in ranked], abs=0.0051)


def test_another_layer_or_use_takes_no_pass_and_a_new_sentence_one(tiny):
    view, passes = run(word="bat"), []
    with register_module_forward_pre_hook(lambda module, _: passes.append(1) if type(module) is Transformer else None):
        view.figures[0].on["click"]({"after": 1, "use": 7})
        view = views.again(view)
        assert (view.figures[0].data["state"], passes) == ({"after": 1, "use": 7}, [])
        views.enter(view, "Sentence", "Nobody has typed this bat before.")
        assert passes == [1]


def test_the_maps_keep_flat_distances_and_do_not_turn_between_layers():
    generator = torch.Generator().manual_seed(0)
    circle = torch.nn.functional.normalize(torch.randn(9, 2, generator=generator), dim=-1)
    vectors = torch.stack([circle @ torch.linalg.qr(torch.randn(8, 2, generator=generator)).Q.T for _ in range(3)])
    points, explained = geometry.layer_maps(vectors * torch.tensor([1.0, 5, 40])[:, None, None])
    torch.testing.assert_close(torch.cdist(points[0], points[0]), torch.cdist(circle, circle), atol=1e-4, rtol=0)
    torch.testing.assert_close(points, points[:1].expand_as(points), atol=1e-4, rtol=0)
    assert explained == pytest.approx([1, 1, 1])


def test_the_sentence_may_lack_the_word_hold_another_or_hold_it_twice(tiny):
    view = run(text="Owls hunt.")
    assert "has no “bank”" in view.notices
    assert (len(view.tables["Uses"]), "in this sentence" in view.reading) == (30, False)
    assert len(views.click(view, "Show the example").tables["Uses"]) == 31
    assert set(run(text="A BAT flew by.").tables["Uses"].tokens) == {"bat"}
    assert run(text="The bank by the bank.").tables["Uses"].start.tolist()[30:] == [4, 16]
    assert "first 5 uses" in run(text="bank " * 9).notices


def test_any_word_of_the_users_text_even_in_pieces_absent_or_used_once(tiny):
    text = "An unflappable owl sat. The owl stayed unflappable. Mice hide."
    view = own(text)
    assert view.reading.startswith("The 2 uses of “unflappable”")
    assert "mean of its pieces" in views.words(view)
    assert "“mice” is used once" in views.enter(view, "The word to follow", "mice").reading
    view = views.enter(view, "The word to follow", "heron")
    assert ("does not stand as a whole word in 3 sentences" in view.notices, view.figures) == (True, [])
    assert len(views.click(view, "owl").tables["Uses"]) == 2
    assert len(own("我去银行。银行关了。", find="银行").tables["Uses"]) == 2


def test_a_file_with_more_uses_than_fit_says_so_and_its_snippet_agrees(tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(queued, "MAX_USES", 4)
    (file := tmp_path / "rows.csv").write_text("text\n" + "".join(f"{'so ' * n}the owls hunt\n" for n in range(9)))
    view = run(view="own", source="file", find="owls")
    view = views.enter(view, "Text, JSON Lines, a table or a treebank", [(file.name, file.read_bytes())])
    assert "first 4 of 9 uses" in view.notices
    assert snippets.unprinted_figures(view.reading, snippets.snippet(view)) == []


@pytest.mark.parametrize("settings", views.samples("context"), ids=str)
def test_the_snippet_prints_the_readings_figures(tiny, settings):
    view = run(**settings)
    assert snippets.unprinted_figures(view.reading, snippets.snippet(view)) == []


@pytest.mark.parametrize(
    ("same", "other", "said"),
    [
        ([0.97, 0.8, 0.7], [0.95, 0.4, 0.5], "widest after layer 1: 0.80 against 0.40."),
        ([1.0, 0.2, 0.1], [1.0, 0.1, -0.3], "widest after layer 2: 0.10 against −0.30."),
        ([1.0, 0.5, 0.5], [1.0, 0.5, 0.5], "No layer"),
        ([1.0, 0.4, 0.3], [1.0, 0.5, 0.6], "No layer"),
        ([0.9, 0.6, 0.6], [0.5, 0.5, 0.5], "No layer"),
        ([0.0, 0.0, 0.0], [0.0, 0.0, 0.0], "No layer"),
    ],
)
def test_the_senses_are_said_to_part_only_if_they_do(same, other, said):
    assert said in str(readings.senses({SAME_SENSE: same, OTHER_SENSE: other}))


def test_the_other_readings_hold_for_ties_and_refuse_what_is_not_finite():
    assert "nearer to the “b” uses (0.60) than to the “c”" in str(
        readings.typed_use({"a": -0.1, "b": 0.6, "c": 0.2}, False)
    )
    assert "about as near" in str(readings.typed_use({"a": 0.5, "b": 0.501}, False))
    assert "furthest apart after layer 1, at 0.30" in str(readings.own_corpus("w", 2, {ANY_TWO: [0.9, 0.3, 0.5]}))
    assert "No layer" in str(readings.own_corpus("w", 2, {ANY_TWO: [0.9, 0.9, 1.0]}))
    for read in (
        lambda: readings.senses({SAME_SENSE: [1, math.nan], OTHER_SENSE: [1, 0]}),
        lambda: readings.typed_use({"a": 0.5, "b": math.nan}, False),
        lambda: readings.own_corpus("w", 2, {ANY_TWO: [1, math.inf]}),
        lambda: readings.single_use("w", [1, math.nan]),
    ):
        with pytest.raises(NotFiniteError):
            read()


@pytest.mark.slow
@pytest.mark.parametrize("word", WORDS)
def test_in_bert_base_every_word_starts_together_and_parts(base, word):
    means = queued.compute_senses(base, word, WORDS[word].example).means
    gaps = [same - other for same, other in zip(means[SAME_SENSE], means[OTHER_SENSE], strict=True)]
    assert gaps[0] < 0.02 < 0.15 < max(gaps)
