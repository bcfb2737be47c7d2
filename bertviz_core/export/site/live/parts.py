"""A large file as small parts, which web/download.js puts together again."""

import base64
import hashlib
import zlib
from typing import Any

PART_BYTES = 4_000_000  # what an interruption loses, and one step of the progress bar


def content_name(content: bytes) -> str:
    """A file that is named by its content is never mistaken for an older one in a cache."""
    return f"{hashlib.sha256(content).hexdigest()[:20]}.bin"


def split(content: bytes, files: dict[str, bytes], deflate: bool = True) -> dict[str, Any]:
    """Add the parts to `files`, and return `Download` of web/live.d.ts. Hosts compress only the types they know."""
    sent, parts = zlib.compress(content) if deflate else content, []
    for start in range(0, len(sent), PART_BYTES):
        part = sent[start : start + PART_BYTES]
        files[path := f"parts/{content_name(part)}"] = part
        digest = base64.b64encode(hashlib.sha256(part).digest()).decode()
        parts.append({"path": path, "start": start, "bytes": len(part), "integrity": f"sha256-{digest}"})
    return {"bytes": len(sent), "deflated": deflate, "parts": parts}
