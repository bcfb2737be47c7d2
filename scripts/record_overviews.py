"""Record bert-base on the whole-model page's examples: `python -m scripts.record_overviews`."""

import msgspec

import bertviz_core as bv
from pages.model.overview import make_overview, query_flow
from pages.model.recording import EXAMPLES, RECORDING_FILE

model = bv.load(device="cpu")
found = {
    example.text: make_overview(model, query_flow(model, example.text, "", "word", None, None)) for example in EXAMPLES
}
RECORDING_FILE.write_bytes(msgspec.json.encode(found) + b"\n")
print(f"{RECORDING_FILE.name}: {RECORDING_FILE.stat().st_size:,} bytes")
