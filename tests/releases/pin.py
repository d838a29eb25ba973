"""Pins the release that is checked out: `python -m tests.releases.pin`.

Set the new version, run this once on the commit to be released, and commit the files that it writes. It
needs Postgres and Redis installed. The tests find each release by its folder, so none of them changes.

First add what the release brings: documented Python names to `surface/documented.py`, sources to
`surface/specs.py`, new kinds of stored data to `stored/jobs.py` and `graphs.py`, and members of the plug-in
API to `plugins/gatlab_every_member.py`. Routes, spec fields, commands and settings are found without help.

It writes, in `pinned/VERSION/`:

    surface.txt                  routes, spec fields, commands, settings and Python names
    full.ENGINE.sql.gz           a database with datasets, and jobs of every kind and status
    SIZE.ENGINE.answers.json.gz  what the API answered for a database, and the numbers that its jobs reached
    plugins/                     the sources of two plug-ins, and their numbers

The small databases go to `tests/store/releases/`. A release's files say what that release did, so they are
never made again: when a test fails on them, mend the code.
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import gatcore
from tests.releases.plugins.frozen import freeze_plugins
from tests.releases.release import PINNED, Release
from tests.releases.stored.deployments import Distributed, Embedded
from tests.releases.stored.record import SIZES, write_answers, write_full_dump
from tests.releases.surface.promises import SURFACE_FILE, current_surface
from tests.store.releases.make import write_small_dumps
from tests.support.servers import Postgres, Redis


def pin(release, new_folder):
    release.write(SURFACE_FILE, "\n".join(current_surface(new_folder())) + "\n")
    freeze_plugins(release, new_folder())
    with Postgres() as postgres, Redis() as redis:
        write_small_dumps(release.version, new_folder(), postgres)
        for deploy in (Embedded, partial(Distributed, postgres=postgres, redis=redis)):
            write_full_dump(release, deploy(new_folder()))
            for size in SIZES:
                write_answers(release, size, deploy(new_folder()))


def main():
    version = gatcore.__version__
    target = PINNED / version
    if target.exists():
        sys.exit(f"{version} is pinned already, and a release's files are never replaced: set a new version")
    with tempfile.TemporaryDirectory() as scratch:
        # Written aside, so that a failure leaves no half of a release for the tests to find.
        release = Release(version, Path(scratch, version))
        pin(release, lambda: Path(tempfile.mkdtemp(dir=scratch)))
        shutil.copytree(release.folder, target)
    print(f"Pinned {version} in {target}")


if __name__ == "__main__":
    main()
