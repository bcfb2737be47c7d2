"""Tiny random models that write, each beside its twin in transformers."""

import json

import torch
import transformers

from bertviz_core.server.model_store import MODEL_STORE
from tests import views
from tests.tiny_families import save_tiny

TEXT = "Owls hunt at night"
TEMPLATE = "It is so: {{ messages[0].content }}{% if add_generation_prompt %} The jug{% endif %}"
KINDS = {"decoder": "LlamaForCausalLM", "t5": "T5ForConditionalGeneration", "marian": "MarianMTModel"}


class Writer:
    def __init__(self, folder, kind):
        self.folder, self.theirs = folder, save_tiny(folder, KINDS[kind])
        if kind == "decoder":
            settings = json.loads((path := folder / "tokenizer_config.json").read_text())
            path.write_text(json.dumps(settings | {"chat_template": TEMPLATE}))
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        MODEL_STORE.open(str(folder)).done.wait()

    def view(self, **query):
        return views.run("write", **{"model": self.folder, "text": TEXT, "length": 5, "chat": "false"} | query)

    @torch.no_grad()
    def after(self, written):
        """The logits of the next token, and (layers, heads, tokens): where it looks for that."""
        ids, config = self.tokenizer(TEXT).input_ids, self.theirs.config
        if config.is_encoder_decoder:
            inputs = {"input_ids": ids, "decoder_input_ids": [config.decoder_start_token_id, *written]}
        else:
            inputs = {"input_ids": ids + written}
        found = self.theirs(**{name: torch.tensor([one]) for name, one in inputs.items()}, output_attentions=True)
        looks = found.cross_attentions if config.is_encoder_decoder else found.attentions
        return found.logits[0, -1], torch.cat(looks)[:, :, -1]


def sent(view):
    return view.figures[0].data


def written_ids(view):
    return [row["id"] for step in sent(view)["steps"] for row in step["rows"] if row["written"]]
