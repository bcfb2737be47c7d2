"""Scores on the text itself: every word is there as it was typed, with the score that Python gives it."""

import math
import warnings

import pytest
import torch
import transformers

import bertviz_core as bv
from bertviz_core.server.model_store import MODEL_STORE
from bertviz_core.ui.parts import Chart, Picture
from bertviz_core.ui.widgets.scored_text import MAX_TINT, ColourScale, words_of
from bertviz_core.viewer.palette import DARK, LIGHT, blend
from tests import oracle, views
from tests.paper import shows
from tests.sentence_folders import save_embedder
from tests.text.test_words import CHINESE, PIECES, sentence_piece

SENTENCE = "The owls hunt the unflappable crow.\nIt was  the jug. "
PARAGRAPH = (SENTENCE * 6).strip()
KINDS = {
    "label": ("BertForSequenceClassification", {}),
    "tag": ("BertForTokenClassification", {"id2label": dict(enumerate(["O", "B-BIRD", "I-BIRD", "B-POT"]))}),
    "answer": ("BertForQuestionAnswering", {}),
    "rank": ("BertForSequenceClassification", {"num_labels": 1}),
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    found = {name: tmp_path_factory.mktemp(name) for name in (*KINDS, "similar")}
    for name, (kind, settings) in KINDS.items():
        oracle.save_random_bert(found[name], kind, **settings)
    save_embedder(found["similar"])
    for folder in found.values():
        MODEL_STORE.open(str(folder)).done.wait()
    return found


def texts_of(view):
    """The words of its one scored text, by each text's name."""
    (picture,) = [one for one in view.all(Picture) if one.script.stem == "scored_text"]
    return {text["name"]: text["words"] for text in picture.data["texts"]}


def typed(words):
    return "".join(word["before"] + word["text"] for word in words if not word.get("added"))


def check_scores(words, expected):
    """The hover has each number, and the tint is in proportion to it."""
    limit = max(map(abs, expected))
    for word, score in zip(words, expected, strict=True):
        assert shows(word["hover"][1].rpartition(": ")[2], score)
        assert int(word["fill"][-2:], 16) == pytest.approx(255 * MAX_TINT * abs(score) / limit, abs=1)
        assert ("underline" in word) == (score < 0)


def check_axes(view):
    """No chart leaves a token on its axis without a name."""
    for chart in view.all(Chart):
        figure = chart.figure.to_dict()
        for side in "xy":
            axis = figure["layout"].get(f"{side}axis", {})
            if axis.get("type") == "category":
                assert len(axis["ticktext"]) == len(figure["data"][0][side])


def test_a_sentence_is_shown_once_for_each_method(tiny):
    text = "When the old crow had dropped enough pebbles into the tall jug, the [MASK] rose and the bird drank at last."
    texts = texts_of(views.run("what-matters", model="bert-tiny", view="words", text=text))
    table = tiny.word_importance(text).query("compared")
    for words, method in zip(texts.values(), table.columns[3:], strict=True):
        assert typed(words) == text
        assert [word["text"] for word in words if word.get("chosen")] == ["[MASK]"]
        check_scores([word for word in words if "fill" in word], table[method].tolist())


def test_a_paragraph_is_shown_for_one_method_with_its_strongest_word_numbered(folders):
    view = views.run("what-matters", model=folders["label"], view="words", text=PARAGRAPH)
    table = view.tables["Word importance"].query("compared")
    for method, shown in (("occlusion", view), ("rollout", views.click(view, "Rollout"))):
        (words,) = texts_of(shown).values()
        assert typed(words) == PARAGRAPH
        check_scores(words, table[method].tolist())
        assert shows(words[table[method].abs().argmax()]["number"], max(table[method], key=abs))


def test_similarity_gives_each_words_total(folders):
    a, b = "owls unflappably hunt", PARAGRAPH.lower()
    theirs, tokenizer = oracle.reference(str(folders["similar"]), "BertModel")
    with torch.no_grad():
        first, second = (theirs(**tokenizer(one, return_tensors="pt")).last_hidden_state[0] for one in (a, b))
    parts = (first @ second.sum(0) / first.sum(0).norm() / second.sum(0).norm()).tolist()
    found = bv.load(folders["similar"], "cpu").similarity(a, b)
    own = found.words.query("text == 'a'")
    assert own.word.tolist() == ["[CLS]", *a.split(), "[SEP]"]
    assert own.total.tolist() == pytest.approx([*parts[:2], sum(parts[2:-2]), *parts[-2:]], abs=1e-5)
    assert found.words.groupby("text").total.sum().tolist() == pytest.approx([found.score] * 2, abs=1e-5)

    view = views.run("tasks", model=folders["similar"], task="similar", text=a, pair=b)
    for words, side, text in zip(texts_of(view).values(), "ab", (a, b), strict=True):
        assert typed(words) == text
        check_scores(words, found.words.total[found.words.text == side].tolist())
    check_axes(view)
    (pairs,) = (chart.figure.to_dict()["data"][0] for chart in view.all(Chart) if chart.key == "pairs")
    row, column = divmod(int(found.pairs.abs().argmax()), found.pairs.shape[1])
    assert f"{found.texts[0].labels[row]} ({row})" in pairs["y"]
    assert f"{found.texts[1].labels[column]} ({column})" in pairs["x"]


def test_reranking_shows_both_texts_on_one_scale(folders):
    view = views.run("tasks", model=folders["rank"], task="rank", text="owls hunt", pair=PARAGRAPH)
    query, passage = texts_of(view).values()
    assert (typed(query), typed(passage)) == ("owls hunt", PARAGRAPH)
    check_scores(query + passage, bv.load(folders["rank"], "cpu").relevance("owls hunt", PARAGRAPH).words.fall.tolist())


def test_entities_and_answers_are_marked_in_their_text(folders):
    view = views.run("tasks", model=folders["tag"], text=PARAGRAPH)
    (words,), entities = texts_of(view).values(), view.tables["Entities"]
    assert typed(words) == PARAGRAPH
    assert [word["tag"] for word in words if "tag" in word] == entities.label.tolist() != []
    check_axes(view)

    view = views.run("tasks", model=folders["answer"], text="owls hunt", pair=PARAGRAPH)
    (words,) = texts_of(view).values()
    assert typed(words) == PARAGRAPH
    assert view.tables["Answers"].text[0] in typed([word for word in words if word.get("chosen")])
    check_axes(view)
    check_axes(views.run("tasks", model=folders["label"], text=PARAGRAPH))


@pytest.mark.parametrize(("task", "method"), [("similar", "similarity"), ("rank", "relevance")])
def test_what_the_model_cannot_read_is_counted(folders, task, method):
    texts, said = ("it was 😍", "it was 🤮"), "cannot spell “😍” and “🤮”, so it sees [UNK] for 2 of 6 tokens"
    with warnings.catch_warnings(record=True, action="always") as caught:
        getattr(bv.load(folders[task], "cpu"), method)(*texts)
        getattr(bv.load(folders[task], "cpu"), method)("it was", "the jug")
    assert [said in str(one.message) for one in caught] == [True]
    assert said in views.run("tasks", model=folders[task], task=task, text=texts[0], pair=texts[1]).notices


def tagger(folder, tagged):
    """It looks at each token alone: those of `tagged` get their tag, and all others O."""
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=sentence_piece().pipeline,
        cls_token="<s>",
        sep_token="</s>",
        pad_token="<pad>",
        unk_token="<unk>",
    )
    names = ["O", "B-LOC", "I-LOC"]
    shape = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.XLMRobertaConfig(
        vocab_size=len(tokenizer), id2label=dict(enumerate(names)), pad_token_id=3, **shape
    )
    model = transformers.XLMRobertaForTokenClassification(config).eval().requires_grad_(False)
    for name, parameter in model.named_parameters():
        parameter.fill_(name.endswith("LayerNorm.weight"))
    for token, row in tokenizer.get_vocab().items():
        model.roberta.embeddings.word_embeddings.weight[row, names.index(tagged.get(token, "O"))] = 1
    model.classifier.weight.copy_(3 * torch.eye(3, 8))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return bv.load(folder, "cpu"), transformers.pipeline(
        "ner", model, tokenizer=tokenizer, aggregation_strategy="simple"
    )


@pytest.mark.filterwarnings("ignore:129 steps")  # this tagger jumps from one tag to another
def test_chinese_entities_are_those_of_the_pipeline(tmp_path):
    ours, theirs = tagger(tmp_path, {"上海": "B-LOC", "服务员": "B-LOC", "态度": "I-LOC"})
    for text, expected in {"汤上海了。": ["上海"], "上海很好，服务员态度太差。": ["上海", "服务员态度"]}.items():
        assert (
            ours.entities(text).text.tolist() == [text[one["start"] : one["end"]] for one in theirs(text)] == expected
        )
    assert ours.word_importance(CHINESE).word.tolist() == ["<s>", *PIECES[1:11], "</s>"]


def test_a_tag_on_a_lone_space_belongs_to_the_word_after_it(tmp_path):
    ours, _ = tagger(tmp_path, {"▁": "B-LOC", "上海": "I-LOC"})
    assert ours.entities("The 上海了").text.tolist() == ["上海"]


def test_a_pair_keeps_its_own_characters(tiny):
    words = words_of(tiny.tokenizer.encode("Zoë's\tCAFÉ", "  <b>😍</b>"))
    assert "".join(word.before + word.text for word in words if word.is_typed) == "Zoë's\tCAFÉ\n<b>😍</b>"
    assert all(math.isnan(word.score) for word in words)


def luminance(colour):
    channels = [byte / 255 for byte in bytes.fromhex(colour[1:])]
    linear = [one / 12.92 if one <= 0.04045 else ((one + 0.055) / 1.055) ** 2.4 for one in channels]
    return sum(weight * one for weight, one in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


@pytest.mark.parametrize("palette", [LIGHT, DARK])
def test_text_is_readable_on_the_strongest_tint(palette):
    for colour in (*palette.series, palette.signed[0], palette.signed[-1], palette.attention):
        opacity = int(ColourScale("", 1, colour).tint(1)[-2:], 16) / 255
        darker, lighter = sorted(map(luminance, (blend((palette.paper, colour), opacity), palette.ink)))
        assert (lighter + 0.05) / (darker + 0.05) >= 4.5


def test_scores_of_zero_give_no_colour():
    assert ColourScale.signed("", [0.0, math.nan], LIGHT).tint(0).endswith("00")
