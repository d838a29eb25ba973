"""What all the requests of one API process share."""

import ipaddress
from functools import partial

from fastapi import Request

from gatlab_api.http.batching import Batched
from gatlab_api.http.errands import Errands
from gatlab_api.http.waiting import JobWatcher
from gatlab_store.data.tokens import find_tokens
from gatlab_store.database import Database
from gatlab_store.queries import poll_jobs
from gatlab_store.settings import Settings
from gatlab_worker.reconciler import Reconciler


class Service:
    """Making one connects to nothing and starts nothing."""

    def __init__(self, settings: Settings, listening_on: str) -> None:
        self.settings = settings
        self.on_loopback = is_loopback(listening_on)
        self.needs_tokens = settings.auth == "on" or (settings.auth == "auto" and not self.on_loopback)
        self.database = Database(settings)
        self.reconciler = Reconciler(self.database)
        self.tokens = Batched(partial(find_tokens, self.database))
        self.jobs = Batched(partial(poll_jobs, self.database))
        self.errands = Errands(settings)
        self.watcher = JobWatcher(self.database)


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
