"""Record SmolLM2 before and after its instruction tuning: `python -m scripts.record_twins`."""

import msgspec

import bertviz_core as bv
from bertviz_core.checkpoints.catalogue import CHAT_BASE_MODEL, CHAT_MODEL
from pages.write.twins import EXAMPLES, MAX_NEW_TOKENS, RECORDING_FILE, run_twins

base, tuned = bv.load(CHAT_BASE_MODEL, "cpu"), bv.load(CHAT_MODEL, "cpu")
found = [run_twins(base, tuned, example.text, MAX_NEW_TOKENS) for example in EXAMPLES]
RECORDING_FILE.write_bytes(msgspec.json.encode(found) + b"\n")
print(f"{RECORDING_FILE.name}: {RECORDING_FILE.stat().st_size:,} bytes")
