import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import RERANKER_MODEL, SENTIMENT_MODEL

MARKUP = "<b>owls</b> $x$ ![a](http://example.invalid/probe.png)"


def test_two_texts_are_scored_both_ways_and_back_returns(user, headless):
    bv.load(SENTIMENT_MODEL)
    ranker, first = bv.load(RERANKER_MODEL), "The doctor examined the child."
    user.open("/tasks").click("Similarity").expect_reading("“child” with “kid”")
    user.page.get_by_label("Second sentence", exact=True).fill(MARKUP)
    user.click("Reranking").expect_reading(f"The score is −{-ranker.relevance(first, MARKUP).score:.2f}"[:-1])
    user.click("Similarity").expect_reading(f"The cosine is {headless.similarity(first, MARKUP).score:.3f}"[:-1])
    user.page.go_back()
    user.expect_reading("The score is")
    user.page.reload()
    user.expect_reading("The score is")
    user.click("Similarity").expect_reading("The cosine is")
    user.click("The two, layer by layer").expect_query(text=first, other=MARKUP, model=headless.name)
