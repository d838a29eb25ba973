"""The layers and plug-ins that a worker has. It reads users' files, but only compute processes run them."""

import logging
import re
import threading
from collections.abc import Callable
from pathlib import Path

from gatcore.experiments.kinds import PLUGINS
from gatcore.experiments.own_layers import LayerVersion, file_layers, installed_layers, layer_paths
from gatcore.snapshots import Snapshot
from gatlab_store.queue.needs import Offer
from gatlab_store.settings import Settings
from gatlab_worker.messages import Died, Failed, Listed
from gatlab_worker.process import ComputeProcess

log = logging.getLogger(__name__)

_LISTING_SECONDS = 120
_MOST_EARLIER_VERSIONS = 200
_QUOTED_KEY = re.compile(rb"""["']([\w.-]+)["']\s*[:\]]""")


class Offers:
    """Safe to share between threads. `on_listed` is called when a file's names have become known."""

    def __init__(self, settings: Settings, on_listed: Callable[[], None]) -> None:
        self._paths = layer_paths(settings.layers)
        self._on_listed = on_listed
        self._lock = threading.Lock()
        self._names: dict[Path, tuple[str, list[str]]] = {}
        """For each file, the digest that was last listed, and the names that it had."""
        self._being_listed: set[Path] = set()
        self._unreadable: set[Path] = set()
        self._versions: dict[tuple[str, str], LayerVersion] = {}

    def refresh(self) -> tuple[Offer, ...]:
        """As the files stand at this moment. The latest version of a name comes last.

        A file that has changed starts no job until it is listed, but estimates already go by its new digest.
        """
        with self._lock:
            layers = {name: (layer, True) for name, layer in installed_layers().items()}
            for path in reversed(self._paths):
                layers |= self._layers_in(path)
            latest = {(name, layer.version): layer for name, (layer, _) in layers.items()}
            earlier = [item for item in self._versions.items() if item[0] not in latest]
            self._versions = dict(earlier[-_MOST_EARLIER_VERSIONS:]) | latest
            states = {
                (name, it.version): (is_listed, not is_listed) for name, (it, is_listed) in layers.items()
            }
            return (
                *(Offer("plugin", name, plugin.version) for name, plugin in PLUGINS.items()),
                *(Offer("layer", *key, *states.get(key, (False, False))) for key in self._versions),
            )

    def layer(self, name: str, version: str) -> LayerVersion:
        return self._versions[name, version]

    def _layers_in(self, path: Path) -> dict[str, tuple[LayerVersion, bool]]:
        """Each with whether the file is known to hold it."""
        try:
            file = Snapshot.of_file(path)
        except OSError as error:
            if path not in self._unreadable:
                log.error("a file in GATLAB_LAYERS cannot be read: %s", error)
            self._unreadable.add(path)
            return {}
        self._unreadable.discard(path)
        digest, names = self._names.get(path, ("", []))
        is_listed = digest == file.digest
        if not is_listed and path not in self._being_listed:
            self._being_listed.add(path)
            threading.Thread(target=self._list, args=(path, file, names), name="layers", daemon=True).start()
        found = file_layers(file, names if is_listed else [*names, *_likely_names(file)])
        return {name: (layer, is_listed) for name, layer in found.items()}

    def _list(self, path: Path, file: Snapshot, names: list[str]) -> None:
        process = ComputeProcess(file)
        answer = process.receive(_LISTING_SECONDS)
        process.close()
        if isinstance(answer, Listed):
            names = answer.names
        else:
            cause = (
                answer.error
                if isinstance(answer, Failed)
                else answer.cause
                if isinstance(answer, Died)
                else "it hangs"
            )
            log.error("%s cannot be imported: %s", path, cause)
            # A job that names one of its layers then fails with the traceback, and does not wait in silence.
            names = [*names, *_likely_names(file)]
        with self._lock:
            self._names[path] = file.digest, names
            self._being_listed.remove(path)
        self._on_listed()


def _likely_names(file: Snapshot) -> list[str]:
    """A guess that runs nothing."""
    text = next(iter(file.files.values()))
    return [key.decode() for key in _QUOTED_KEY.findall(text.partition(b"LAYERS")[2])]
