"""Record bert-base on the whole-model page's examples: `python -m scripts.record_overviews`."""

import msgspec

import bertviz_core as bv
from bertviz_core.analysis.overview import ask, overview
from pages.model.recording import EXAMPLES, FILE

model = bv.load(device="cpu")
found = {example.text: overview(model, ask(model, example.text, "", "word", None, None)) for example in EXAMPLES}
FILE.write_bytes(msgspec.json.encode(found) + b"\n")
print(f"{FILE.name}: {FILE.stat().st_size:,} bytes")
