"""A data directory: seeds.json, and what the GPU computed from them in an .xz for each suite.

Each .xz holds one line of JSON (the index) followed by the results, back to back.
"""

import json
import lzma
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Record:
    fingerprint: str
    result: bytes


@dataclass
class Recording:
    records: dict[str, Record] = field(default_factory=dict)
    dropped: dict[str, str] = field(
        default_factory=dict
    )  # name -> why the GPU was no oracle for it


def read_seed(directory: Path, suite: str) -> int:
    return int(json.loads((directory / "seeds.json").read_text())[suite])


def read(directory: Path, suite: str) -> Recording:
    header, _, results = lzma.decompress((directory / f"{suite}.xz").read_bytes()).partition(b"\n")
    index = json.loads(header)
    recording, offset = Recording(dropped=index["dropped"]), 0
    for name, fingerprint, size in index["cases"]:
        recording.records[name] = Record(fingerprint, results[offset : offset + size])
        offset += size
    return recording


def write(directory: Path, suite: str, recording: Recording) -> None:
    records = recording.records
    cases = [(name, record.fingerprint, len(record.result)) for name, record in records.items()]
    header = json.dumps({"cases": cases, "dropped": recording.dropped}).encode()
    content = b"".join([header, b"\n", *(record.result for record in records.values())])
    (directory / f"{suite}.xz").write_bytes(lzma.compress(content))
