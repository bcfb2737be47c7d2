"""live.html, from a plain file server and under a path prefix."""

import json
import re
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
import torch
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

import bertviz_core as bv
from bertviz_core.export.site.live import build
from bertviz_core.wording import format_prob
from tests import oracle
from tests.browser.live_site import enter, file_server, load_model, write_live
from tests.tiny_families import save_tiny

TINY = "google/bert_uncased_L-2_H-128_A-2"
OWLS = "Zebras and owls hunt at night."
OUT_OF_MEMORY = b"WebAssembly.Memory = function () { throw new RangeError('could not allocate memory'); };\n"
HARD_TEXTS = [
    ("Ça coûte très cher, señor Müller: naïve İstanbul STRAẞE, tiếng Việt, cafe\u0301.", ""),
    ("I 🙂 love 👩‍👩‍👧 owls🦉, ❤️ and 🇵🇹!", ""),
    ("我爱北京天安门。𠮷野家a𠀀b", "日本語のテキストがある。한국어"),
    ("ΟΔΟΣ οδός Москва שלום مرحبا हिन्दी ไทย", ""),
    ("zero\u200bwidth soft\u00adhyphen\u00a0and\ttab \ufeff$5+3^2 — “quoted” ﬁne ½ " + "a" * 101, ""),
    ("<img src=probe.png> & ## ##ing", "[UNK] is typed."),
]


@pytest.fixture(scope="module")
def site(tiny, tmp_path_factory):
    """bert-tiny, with `toy` in the place of the small model."""
    small = bv.load("toy", "cpu")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(build, "small_model_for", lambda model: small)
        return write_live(tiny, tmp_path_factory.mktemp("site"))


@pytest.fixture
def server(site):
    with file_server(site) as server:
        yield server


@pytest.fixture
def page(visit, server):
    return opened(visit(server.origin).page, server)


def opened(page, server, link=""):
    page.goto(f"{server.url}/live.html{link}")
    return page


def expect_drawn(page, state):
    expect(page.get_by_test_id("attention-viewer")).to_have_attribute("data-drawn", state)
    expect(page.get_by_test_id("attention-viewer")).to_be_visible()


def expect_alert(page, text):
    expect(page.get_by_role("alert").filter(has_text=text)).to_be_visible()


def shown(page):
    """What the viewer was given, with the attention as a tensor."""
    result = page.evaluate("({ ...live.viewer.overview, maps: [...live.viewer.overview.maps.data] })")
    size = len(result["ids"])
    return result | {"attention": torch.tensor(result["maps"]).view(result["layers"], result["heads"], size, size)}


def rows(page):
    """Each row of answers, as {name: probability}."""
    found = [row.locator("li").all_inner_texts() for row in page.locator(".answer-row").all()]
    return [{name: float(p) for name, _, p in (item.rpartition(" ") for item in row)} for row in found]


def parts_of(page, download):
    return [f"/live/{part['path']}" for part in page.evaluate(f"live.manifest.models[0].{download}.parts")]


def check_against_transformers(page, name, text, pair=""):
    _, expected = oracle.outputs(name, text, pair or None)
    tokenizer = oracle.reference(name)[1]
    ids, found = tokenizer(text, pair or None)["input_ids"], shown(page)
    assert found["ids"] == ids, text
    assert (found["attention"] - torch.cat(expected.attentions)).abs().max() < 0.002
    wanted = []
    for position in (at for at, token_id in enumerate(ids) if token_id == tokenizer.mask_token_id):
        probs, top = expected.prediction_logits[0, position].softmax(dim=-1).topk(5)
        wanted.append(dict(zip(tokenizer.convert_ids_to_tokens(top), probs.tolist(), strict=True)))
    if pair:
        probs = expected.seq_relationship_logits[0].softmax(dim=-1).tolist()
        wanted.append(dict(zip(["IsNext", "NotNext"], probs, strict=True)))
        verdict = "B follows A" if probs[0] > 0.5 else "B does not follow A"
        expect(page.locator("#answers")).to_contain_text(verdict)
    assert rows(page) == [pytest.approx(row, abs=0.002) for row in wanted]


def test_the_examples_show_without_the_model(page, server):
    for example in page.evaluate("live.manifest.models[0].examples"):
        page.get_by_role("button", name=example["label"]).click()
        expect(page.locator("#result")).to_have_attribute("aria-busy", "false")
        check_against_transformers(page, TINY, example["text"], example["pair"])
    expect(page.get_by_text("when the site was built")).to_be_visible()
    assert not [path for path in server.paths if "/parts/" in path or "/lib/" in path]


def test_ids_attention_and_probabilities_are_those_of_transformers(page):
    load_model(page)
    for text, pair in [
        *HARD_TEXTS,
        ("The [MASK] flew to the jug because it was [MASK].", "It drank some [MASK]."),
        ("The kettle boiled.", "Penguins live in Antarctica."),
        ("a", ""),
        ("The unflappable beekeeper calmed her hives. " * 12, ""),
    ]:
        enter(page, text, pair)
        check_against_transformers(page, TINY, text, pair)


def test_text_is_read_and_labelled_as_in_the_app(page, tiny):
    load_model(page)
    for typed, pair, meant in [
        ("The unflappable beekeeper's 🦉 can't fly.", "", None),
        ("[CLS] Owls hunt. [SEP] Mice hide. [SEP]", "", None),
        (" \u200b", "Only the second.", None),
        ("Owls ___ at <mask> and [mask].", "", "Owls [MASK] at [MASK] and [MASK]."),
    ]:
        enter(page, typed, pair)
        maps, found = tiny.trace(meant or typed, pair).maps(), shown(page)
        names = {"labels": "labels", "words": "words", "wordLabels": "word_labels", "segments": "segments"}
        assert {name: found[name] for name in names} == {name: getattr(maps, own) for name, own in names.items()}


def test_probabilities_are_spelled_as_in_the_app(page):
    values = [0, 0.000123, 0.0009, 0.001, 0.5, 0.9324, 0.9996, 0.999996, 1]
    source = re.search(r"function formatProb.*?\n}", (build.WEB / "answers.js").read_text(encoding="utf-8"), re.S)[0]
    assert page.evaluate(f"(values) => values.map({source})", values) == [format_prob(value) for value in values]


def test_bad_text_gets_a_message_and_no_old_picture(page):
    load_model(page)
    for text, message in [
        ("  ", "nothing to read"),
        ("owl " * 255, "257 tokens, and this page reads 256 at most"),
        ("a" * 20_001, "20,001 characters"),
    ]:
        page.get_by_label("Sentence", exact=True).fill(text)
        page.keyboard.press("Enter")
        expect_alert(page, message)
        expect(page.get_by_test_id("attention-viewer")).to_be_hidden()
    enter(page, "owl " * 254)
    expect_drawn(page, re.compile("^256:"))


def test_a_link_holds_the_state_and_the_host_never_hears_typed_text(visit, server, tiny):
    query = urlencode({"text": OWLS, "pair": "Mice hide.", "layer": 2, "head": 1})
    page = opened(visit(server.origin, permissions=["clipboard-read"]).page, server, f"?{query}")
    expect_alert(page, "needs the model")
    load_model(page)
    expect_drawn(page, "14:2:1")
    enter(page, "Wombats dig.")
    page.get_by_test_id("attention-viewer").press("ArrowRight")
    page.get_by_role("button", name="Copy link").click()
    link = urlsplit(page.evaluate("navigator.clipboard.readText()"))
    assert not link.query
    assert dict(parse_qsl(link.fragment)).items() >= {"text": "Wombats dig.", "layer": "2", "head": "2"}.items()

    page.go_back()
    expect_drawn(page, "14:2:1")
    page.go_forward()
    expect_drawn(page, f"{len(tiny.tokenizer.encode('Wombats dig.'))}:2:2")
    page.reload()  # the model is kept, so it opens by itself
    expect_drawn(page, f"{len(tiny.tokenizer.encode('Wombats dig.'))}:2:2")
    page.get_by_role("link", name="Glossary").click()
    assert not [request for request in server.heard if "Wombat" in request]
    assert [request for request in server.heard if "Zebra" in request] == server.heard[:1]  # the link itself


def test_nonsense_in_a_link_is_reported_and_left_out(visit, server):
    page = opened(visit(server.origin).page, server, "?layer=99&head=2&token=200&model=gpt2")
    expect_alert(page, "model and layer")
    expect_drawn(page, re.compile(r"^13:[12]:2$"))


def test_an_interrupted_download_goes_on_over_plain_http(visit, server):
    """A Wi-Fi's sign-in page comes in the place of one part. The school's server has a name, and no certificate."""
    page = visit("http://school.test", proxy={"server": server.origin}).page
    page.goto(f"{server.url.replace(server.origin, 'http://school.test')}/live.html")
    assert page.evaluate("[isSecureContext, 'caches' in window, 'subtle' in crypto]") == [False] * 3
    button, weights = page.get_by_role("button", name="Load the model", exact=True), parts_of(page, "weights")
    expect(button).to_contain_text("(14 MB)")
    server.replaced[weights[1]] = b"<h1>Sign in</h1>"
    button.click()
    expect_alert(page, "interrupted")
    expect(button).to_contain_text("(4 MB)")

    server.replaced.clear()
    server.paths.clear()
    page.reload()
    load_model(page)
    enter(page, OWLS)
    check_against_transformers(page, TINY, OWLS)
    page.reload()
    expect_drawn(page, re.compile("^10:"))
    assert [path for path in server.paths if "/parts/" in path] == [weights[1]]


def test_stop_ends_a_download(page):
    page.context.route("**/worker.js*", lambda route: None)  # it never arrives
    page.get_by_role("button", name="Load the model").press("Enter")
    expect(page.get_by_role("button", name="Stop")).to_be_focused()
    page.keyboard.press("Enter")
    page.context.unroute_all()
    expect(page.get_by_role("status")).to_have_text("Stopped.")
    load_model(page)
    expect(box := page.get_by_label("Sentence", exact=True)).to_be_focused()  # the status says to type
    assert box.bounding_box()["height"] == page.get_by_role("button", name="Run").bounding_box()["height"]


def test_it_runs_where_nothing_can_be_stored(page, server, site):
    server.replaced["/live/worker.js"] = b"indexedDB.open = null;\n" + (site / "live/worker.js").read_bytes()
    load_model(page)
    expect(page.get_by_role("status")).to_contain_text("could not store it")
    enter(page, OWLS)


def test_the_small_model_is_offered_when_memory_runs_out(page, server, site):
    server.replaced["/live/worker.js"] = OUT_OF_MEMORY + (site / "live/worker.js").read_bytes()
    page.get_by_role("button", name="Load the model").click()
    expect_alert(page, "too little free memory for bert-tiny. Load BERT-tiny")
    server.replaced.clear()
    load_model(page, "Load BERT-tiny")
    enter(page, text := "I am a cricketer.")
    assert (shown(page)["attention"] - bv.load("toy", "cpu").trace(text).attention).abs().max() < 0.002
    assert "model=toy" in page.url


def test_a_tab_that_was_killed_does_not_open_the_model_again(page):
    load_model(page)
    enter(page, OWLS)
    page.add_init_script("sessionStorage.setItem(`bert-explorer opening ${location.pathname}`, 'bert-tiny')")
    page.reload()
    expect_alert(page, "did not finish")
    expect_alert(page, "needs the model")
    assert not page.workers


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_it_fits_a_phone_and_passes_axe(visit, server, scheme):
    page = opened(visit(server.origin, 375, 667, color_scheme=scheme, is_mobile=True, has_touch=True).page, server)
    expect(page.locator("#loaders .primary")).to_contain_text("Load BERT-tiny")
    load_model(page)
    enter(page, "The 🦉 eats [MASK]", "x" * 90)
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert [violation["id"] for violation in Axe().run(page).response["violations"]] == []


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ModernBertForMaskedLM", {"local_attention": 4}),
        ("XLMRobertaForSequenceClassification", {"num_labels": 3}),
        ("ElectraForMaskedLM", {"embedding_size": 8}),
    ],
)
def test_other_encoders_run_there(visit, tmp_path, kind, settings):
    save_tiny(tmp_path / "ours", kind, **settings)
    model = bv.load(tmp_path / "ours", "cpu")
    with file_server(write_live(model, tmp_path / "site")) as server:
        load_model(page := opened(visit(server.origin).page, server))
        enter(page, *(texts := (f"Café 我 🙂 {model.tokenizer.special.mask} hunt.", "Mice hide.")))
        expected, found = model.trace(*texts), shown(page)
        assert (found["ids"], found["segments"]) == (expected.encoded.ids, expected.encoded.segments)
        assert (found["attention"] - expected.attention).abs().max() < 0.002
        table = model.classify(*texts) if "Class" in kind else model.fill_mask(*texts, top_k=5)
        probs = found["outputs"]["label_probs" if "Class" in kind else "guess_probs"]
        assert sorted(probs, reverse=True) == pytest.approx(list(table.probability), abs=0.002)
        assert json.loads(page.locator("#manifest").text_content())["models"][0]["name"] == "ours"
    assert not any(tmp_path.name.encode() in file.read_bytes() for file in (tmp_path / "site").rglob("*.*"))


def test_bert_base_agrees_too(visit, base, tmp_path):
    with file_server(write_live(base, tmp_path)) as server:
        load_model(page := opened(visit(server.origin).page, server))
        enter(page, *(texts := ("She moved to Lisbon, so she learned to speak [MASK].", "我 café 🙂 " * 20)))
        check_against_transformers(page, "google-bert/bert-base-uncased", *texts)
        assert page.evaluate("live.manifest.models.map(({ name }) => name)") == ["bert-base-uncased", "bert-tiny"]
    assert max(file.stat().st_size for file in tmp_path.rglob("*")) < 25e6
