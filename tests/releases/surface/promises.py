"""A release's public surface, as sorted lines of the form `subject :: promise`.

A later release must still give every line. It may add any, but for a line that begins its promise with
`requires`: on a subject that was released, that would refuse a call which used to work.
"""

from tests.releases.graphs import upload_graphs
from tests.releases.surface.commands import command_promises, setting_promises
from tests.releases.surface.python_names import python_promises
from tests.releases.surface.routes import route_promises
from tests.releases.surface.specs import spec_promises
from tests.support.service import Service

SURFACE_FILE = "surface.txt"
_SEPARATOR = " :: "


def current_surface(folder):
    with Service(folder, dataset_mirror=folder) as api:
        upload_graphs(api)
        promises = {*route_promises(api), *spec_promises(api)}
    promises |= {*command_promises(), *setting_promises(), *python_promises()}
    return sorted(map(_SEPARATOR.join, promises))


def broken_promises(released, current):
    released, current = set(released), set(current)
    subjects = {line.partition(_SEPARATOR)[0] for line in released}
    for line in sorted(released - current):
        if not _is_demand(line):
            yield f"gone: {line}"
    for line in sorted(current - released):
        if _is_demand(line) and line.partition(_SEPARATOR)[0] in subjects:
            yield f"newly required: {line}"


def _is_demand(line):
    return line.partition(_SEPARATOR)[2].startswith("requires ")
