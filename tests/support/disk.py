"""A small file system of a test's own, which it can really fill."""

import shutil
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.servers import MissingProgram


class Disk:
    def __init__(self, megabytes=300):
        self.path = Path(tempfile.mkdtemp(prefix="gatlab-disk-"))
        mounting = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", self.path]
        if subprocess.run(mounting, capture_output=True).returncode:
            self.path.rmdir()
            raise MissingProgram("a small disk can only be mounted by root, on Linux")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        subprocess.run(["umount", "--lazy", self.path], check=True)
        self.path.rmdir()

    def fill(self):
        """Takes the room that is free now, and none that is freed meanwhile."""
        left = shutil.disk_usage(self.path).free
        with suppress(OSError), (self.path / "filler").open("ab", buffering=0) as filler:
            while left > 0:
                left -= filler.write(bytes(min(left, 1 << 20)))

    def clear(self):
        (self.path / "filler").unlink(missing_ok=True)
