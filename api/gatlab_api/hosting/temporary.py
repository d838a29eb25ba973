"""The process of a service that commands start for themselves, and that stops after the last of them."""

import os
import signal
import sys
import threading
import traceback
from pathlib import Path

from gatlab_api.hosting.local import read_settings, wait_for_last_command
from gatlab_api.hosting.server import serve


def _stop_after_last_command(home: Path) -> None:
    with wait_for_last_command(home):
        os.kill(os.getpid(), signal.SIGTERM)
        # New commands are held back until this process has gone, and then start their own.
        threading.Event().wait()


if __name__ == "__main__":
    settings = read_settings()
    threading.Thread(target=_stop_after_last_command, args=[settings.home], daemon=True).start()
    try:
        serve(settings, "127.0.0.1", 0, temporary=True)
    except Exception as error:
        traceback.print_exc()
        # The command that waits for this service shows the log's last line.
        sys.exit(str(error).partition("\n")[0])
