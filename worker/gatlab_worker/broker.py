"""Celery's part: wake-ups. A message only says "there may be work", so losing one loses nothing."""

import hashlib
import threading
from collections.abc import Callable, Mapping
from typing import Any

from celery import Celery, shared_task
from celery.exceptions import WorkerShutdown
from celery.worker.consumer import Consumer
from kombu.exceptions import ChannelError, KombuError
from redis import RedisError

from gatlab_store.settings import Settings

_TASK = "gatlab.drain"
_POLL_SECONDS = 0.02

# Celery's pool threads find a task by its name alone, while a process may hold several embedded services.
_drains: dict[str, Callable[[], None]] = {}


class BrokerUnavailable(Exception):
    pass


class Broker:
    """Creating one connects to nothing, and no call waits for Redis for more than a second or two."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._app = Celery("gatlab", set_as_current=False)
        url = settings.broker_url.get_secret_value() if settings.broker_url else "memory://localhost/"
        timeouts = {
            "socket_timeout": 1,
            "socket_connect_timeout": 1,
            "socket_keepalive": True,
            "max_retries": 0,
        }
        self._app.conf.update(
            # These two outrank a CELERY_BROKER_URL that another project left in the environment.
            broker_read_url=url,
            broker_write_url=url,
            broker_transport_options={"polling_interval": _POLL_SECONDS} if settings.embedded else timeouts,
            broker_connection_max_retries=None,
            task_ignore_result=True,
            task_publish_retry=False,
            worker_enable_remote_control=False,
            # A busy worker must leave wake-ups to idle ones. Messages are acknowledged as they start.
            worker_disable_prefetch=not settings.embedded,
            worker_prefetch_multiplier=0 if settings.embedded else 1,
        )

    def top_up(self, slots: Mapping[str, int]) -> None:
        """Fills each device class's queue to one wake-up a slot, so that no queue grows past that."""
        try:
            with self._app.connection_for_write() as connection:
                channel = connection.default_channel
                for device_class, count in slots.items():
                    queue = self._queue(device_class)
                    for _ in range(count - _length(channel, queue)):
                        self._app.send_task(_TASK, [queue], queue=queue, connection=connection)
        except (KombuError, RedisError, OSError) as error:
            raise BrokerUnavailable(f"the broker is unavailable: {error}") from error

    def consume(
        self, device_class: str, slots: int, drain: Callable[[], None], on_end: Callable[[], None]
    ) -> Callable[[], None]:
        """Runs a Celery worker in the background that calls `drain` for each wake-up. Returns its stop."""
        queue = self._queue(device_class)
        _drains[queue] = drain
        worker = self._app.WorkController(
            queues=[queue],
            concurrency=slots,
            pool_cls="threads",
            consumer_cls=_EagerConsumer,
            without_mingle=True,
            without_gossip=True,
            without_heartbeat=True,
        )
        if worker.use_eventloop:
            # The event loop only notices a freed slot when something wakes it.
            worker.timer.call_repeatedly(_POLL_SECONDS, lambda: None)

        def run() -> None:
            try:
                worker.start()
            finally:
                on_end()

        threading.Thread(target=run, name="celery", daemon=True).start()
        return lambda: worker.consumer.call_soon(_shut_down)

    def _queue(self, device_class: str) -> str:
        if self._settings.embedded:
            return f"gatlab.{device_class}.{hashlib.sha256(bytes(self._settings.home)).hexdigest()}"
        return f"gatlab.{device_class}"


class _EagerConsumer(Consumer):  # type: ignore[misc]
    """Tries a lost broker twice a second, where Celery would back off to 30 s."""

    def ensure_connected(self, connection: Any) -> Any:
        return connection.ensure_connection(interval_start=0.5, interval_step=0, interval_max=0.5)


def _length(channel: Any, queue: str) -> int:
    try:
        return int(channel.queue_declare(queue, passive=True).message_count)
    except ChannelError:
        return 0  # Redis has no empty lists.


def _shut_down() -> None:
    raise WorkerShutdown


@shared_task(name=_TASK, ignore_result=True)  # type: ignore[untyped-decorator]
def _drain(queue: str) -> None:
    _drains[queue]()
