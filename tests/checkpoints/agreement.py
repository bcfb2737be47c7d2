"""One folder, opened here and by transformers: the same ids, attention, vectors, scores and written tokens."""

import torch
import transformers

TEXTS = [
    ("The Owls hunt 東京 Zoë's, x-v  12!\nNo.", None),
    ("Owls hunt", "It was the crow."),
    (" a</s>b <pad> [SEP] c", None),
    ("owls hunt the crow. " * 3 + "It was", None),
]


def close(ours, theirs, tolerance=1e-4):
    torch.testing.assert_close(ours, theirs, atol=tolerance, rtol=tolerance)


def head_scores(model, name, encoded):
    network, hidden = model.network, model.run([encoded])
    if "SequenceClassification" in name:
        rows = [model.pooling_position(encoded)] if model.pools_one_token else slice(None)
        return network.sequence_logits(hidden[:, rows])[0]
    heads = {"TokenClassification": network.token_logits, "QuestionAnswering": network.qa_logits}
    return next((head for kind, head in heads.items() if kind in name), network.lm_logits)(hidden)[0]


@torch.no_grad()
def check_reading(model, theirs, tokenizer):
    name, two_stacks = type(theirs).__name__, theirs.config.is_encoder_decoder or "T5" in type(theirs).__name__
    for text, pair in TEXTS:
        encoded = model.tokenizer.encode(text, pair) if pair else model.tokenizer.encode_as_typed(text)
        given = tokenizer(text, pair, return_tensors="pt")
        assert encoded.ids == given["input_ids"][0].tolist()
        assert not set("Ġ▁") & set("".join(encoded.labels))
        if not model.uses_segment_ids:
            given.pop("token_type_ids", None)
        expected = (theirs.get_encoder() if two_stacks else theirs)(
            **given, output_attentions=True, output_hidden_states=True
        )
        if "[SEP]" not in text:
            trace = model.trace(text, pair)
            close(trace.attention, torch.cat(expected.attentions))
            close(trace.hidden, torch.cat(expected.hidden_states), 1e-3)
        if "QuestionAnswering" in name and not two_stacks:
            close(
                head_scores(model, name, encoded),
                torch.stack([expected.start_logits, expected.end_logits], -1)[0],
                1e-3,
            )
        elif "Classification" in name or ("LM" in name.partition("For")[2] + name[-11:] and not two_stacks):
            close(head_scores(model, name, encoded), theirs(**given).logits[0], 1e-3)


@torch.no_grad()
def check_writing(model, theirs, tokenizer, text="The crow flew to the jug", count=12):
    given, written = tokenizer(text, return_tensors="pt", return_token_type_ids=False), model.generate(text, count)
    expected = theirs.generate(**given, max_new_tokens=count, do_sample=False, num_beams=1, use_cache=False)
    two_stacks = theirs.config.is_encoder_decoder
    assert written.ids == expected[0, 1 if two_stacks else given["input_ids"].shape[1] :].tolist()
    assert written.text == tokenizer.decode(written.ids, clean_up_tokenization_spaces=False)
    if two_stacks:
        whole = theirs(**given, decoder_input_ids=expected[:, :-1], output_attentions=True)
        close(written.trace.cross_attention, torch.cat(whole.cross_attentions))
        close(written.trace.decoder.attention, torch.cat(whole.decoder_attentions))
        close(written.trace.attention, torch.cat(whole.encoder_attentions))
    else:
        whole = theirs(
            expected, attention_mask=torch.ones_like(expected), output_attentions=True, output_hidden_states=True
        )
        close(written.trace.attention, torch.cat(whole.attentions))
        torch.testing.assert_close(written.trace.hidden, torch.cat(whole.hidden_states), atol=0.02, rtol=1e-3)
    last = whole.logits[0, -1 if two_stacks else -2].softmax(dim=-1)
    close(torch.tensor(written.steps[-1].chosen.probability), last[written.ids[-1]])
    return written


def check(model, theirs, folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    check_reading(model, theirs, tokenizer)
    if theirs.can_generate():
        check_writing(model, theirs, tokenizer)
