"""Where each release's files are. A folder under `pinned/` is a release, and is never changed."""

import gzip
import json
from dataclasses import dataclass
from pathlib import Path

PINNED = Path(__file__).parent / "pinned"


@dataclass(frozen=True)
class Release:
    version: str
    folder: Path

    def read(self, name):
        content = (self.folder / name).read_bytes()
        return (gzip.decompress(content) if name.endswith(".gz") else content).decode()

    def write(self, name, text):
        content = gzip.compress(text.encode(), mtime=0) if name.endswith(".gz") else text.encode()
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)

    def read_json(self, name):
        return json.loads(self.read(name))

    def write_json(self, name, value):
        self.write(name, json.dumps(value, allow_nan=False) + "\n")


RELEASES = [Release(folder.name, folder) for folder in sorted(PINNED.glob("*/"))]
