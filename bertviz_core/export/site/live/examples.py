"""The examples, computed ahead, so that the page has something to show before its download."""

from dataclasses import replace

import torch

from bertviz_core.analysis.examples import ATTENTION_EXAMPLES, FULL, TEA, THIRSTY, default_token, example_for
from bertviz_core.analysis.loaded_model import LoadedModel
from bertviz_core.analysis.trace import trace
from bertviz_core.export.site.live.answers import answers
from bertviz_core.text.encoded import Encoded
from bertviz_core.text.example import Example
from bertviz_core.text.mask_tokens import mask_positions, mask_word, pick_word_to_mask
from bertviz_core.viewer import packing
from bertviz_core.viewer.maps import ViewerState

LISBON = Example("A word to guess", "She moved to Lisbon, so she learned to speak [MASK].")


def examples_for(model: LoadedModel) -> list[Example]:
    """Those that fit the model, with its own spelling of the mask."""
    tokenizer, mask = model.tokenizer, model.tokenizer.special.mask
    examples = [THIRSTY, FULL, ATTENTION_EXAMPLES[-1]]
    if model.examples:  # it has a vocabulary of its own
        examples = [replace(one, label=f"Example {count}") for count, one in enumerate(model.examples, start=1)]
        encoded = tokenizer.encode(examples[0].text, examples[0].pair, truncate=True)
        if model.network.lm_head and (word := pick_word_to_mask(encoded)) is not None:
            examples.append(Example(LISBON.label, *mask_word(encoded, word, mask)))
    elif model.network.lm_head:
        examples.insert(2, replace(LISBON, text=LISBON.text.replace("[MASK]", mask)))
    elif (own := example_for(model)) != TEA:  # it is fine-tuned
        examples.insert(0, own)
    return [one for one in examples if not tokenizer.encode(one.text, one.pair, truncate=True).dropped]


def pinned_token(model: LoadedModel, encoded: Encoded) -> int:
    return next(iter(mask_positions(model.tokenizer, encoded)), default_token(model, encoded))


@torch.no_grad()
def example_packet(model: LoadedModel, title: str, encoded: Encoded) -> bytes:
    """The viewer's overview, with the other fields of `Result` in web/live.d.ts."""
    found, masks = trace(model, encoded), mask_positions(model.tokenizer, encoded)
    positions = torch.tensor(masks, dtype=torch.long, device=model.device)
    heads = answers(model.network, found.hidden[-1:].to(model.device), positions)
    outputs = {name: values.flatten().tolist() for name, values in heads.items()}
    return packing.overview(
        replace(found.maps(), source=title),
        ViewerState(),
        "float32",
        ids=encoded.ids,
        masks=masks,
        unknown=len(encoded.unknown),
        token=pinned_token(model, encoded),
        guesses=[model.tokenizer.token(token_id) for token_id in outputs.pop("guess_ids", [])],
        outputs=outputs,
    )
