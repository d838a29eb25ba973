#!/usr/bin/env python
"""A stand-in for the `docker compose` verbs that the manual uses. Compose itself reads the file.

A container is a buildah root and a network namespace. Nothing restarts it, and it gets no card.
"""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

import psutil

SCRATCH = Path(os.environ["SCRATCH"])
VOLUMES = SCRATCH / "volumes"
ADDRESSES = {
    name: f"10.0.0.{number}"
    for number, name in enumerate(["postgres", "redis", "migrate", "api", "worker", "gpu-worker"], start=2)
}
START_SECONDS = 300
STOP_SECONDS = 10
"""After this long, Docker would kill a container."""


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True, stdin=subprocess.DEVNULL).strip()


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0


class Container:
    def __init__(self, name: str, service: dict[str, Any]) -> None:
        self.name, self.service = name, service
        self.image = service.get("image") or f"gatlab-{service['build']['target']}"
        self.folder = SCRATCH / "containers" / name

    def build(self) -> None:
        if build := self.service.get("build"):
            arguments = [f"--build-arg={name}={value}" for name, value in build.get("args", {}).items()]
            options = ["--layers", "--pull-never", "--target", build["target"], "--tag", self.image]
            # Process 1 is still on the machine's own network, from which the registries can be reached.
            command = ["nsenter", "--net=/proc/1/ns/net", "buildah", "build", *options, *arguments]
            subprocess.run([*command, build["context"]], check=True)

    def up(self) -> None:
        if not self.folder.exists():
            self._create()
            self._start()
        if self.service["restart"] == "no":
            self._wait(lambda: self._status() == "0", START_SECONDS, "complete")
        else:
            check = self.inside(self.service["healthcheck"]["test"][1:])
            self._wait(lambda: succeeds(*check), START_SECONDS, "become healthy")

    def down(self) -> None:
        if not self.folder.exists():
            return
        if not self._status():
            # buildah would turn the signal into a kill, so it goes to the command beneath buildah's helpers.
            family = psutil.Process(int((self.folder / "pid").read_text())).children(recursive=True)
            command = next(process for process in family if not process.cmdline()[0].startswith("buildah"))
            command.terminate()
            self._wait(lambda: not command.is_running(), STOP_SECONDS, "stop in time")
            self._wait(lambda: self._status() == "0", START_SECONDS, "stop cleanly")
        for forwarder in self.folder.glob("port-*"):
            os.killpg(int(forwarder.read_text()), signal.SIGTERM)
        output("ip", "link", "delete", self.name)
        output("ip", "netns", "delete", self.name)
        output("buildah", "rm", self.name)
        shutil.rmtree(self.folder)

    def inside(self, command: Sequence[str], variables: Sequence[str] = ()) -> list[str]:
        """What runs the command as the image's user, with the service's environment, mounts and network."""
        variables = [*map("=".join, self.service.get("environment", {}).items()), *variables]
        mounts = [
            f"--volume={VOLUMES / mount['source']}:{mount['target']}" + ":ro" * mount.get("read_only", False)
            for mount in self.service.get("volumes", [])
        ]
        # Set by `env`, since buildah would split a value at its commas.
        run = ["buildah", "run", "--hostname", self.name, *mounts, self.name, "--", "env", *variables]
        return ["nsenter", f"--net=/run/netns/{self.name}", *run, *command]

    def _create(self) -> None:
        self.folder.mkdir(parents=True)
        hosts = [f"--add-host={name}:{address}" for name, address in ADDRESSES.items()]
        output("buildah", "from", "--pull-never", "--name", self.name, *hosts, self.image)
        root = output("buildah", "mount", self.name)
        for mount in self.service.get("volumes", []):
            # A new volume takes its content and its owner from the image. A bound folder's path is absolute.
            if not (volume := VOLUMES / mount["source"]).exists():
                volume.mkdir(parents=True)
                if Path(root + mount["target"]).exists():
                    output("cp", "--archive", f"{root}{mount['target']}/.", volume)
        for line in (
            f"netns add {self.name}",
            f"link add {self.name} up master containers type veth peer eth0 netns {self.name}",
            f"-netns {self.name} address add {ADDRESSES[self.name]}/24 dev eth0",
            f"-netns {self.name} link set eth0 up",
            f"-netns {self.name} link set lo up",
        ):
            output("ip", *line.split())

    def _start(self) -> None:
        image = json.loads(output("buildah", "inspect", "--type", "image", self.image))
        # Compose prints a literal $ doubled.
        words = [word.replace("$$", "$") for word in self.service.get("command") or []]
        command = shlex.join(self.inside(words or image["OCIv1"]["config"]["Cmd"]))
        self._detach("sh", "-c", f"{command} & echo $! >pid; wait $!; echo $? >status")
        for port in self.service.get("ports", []):
            listen = f"TCP-LISTEN:{port['published']},bind={port['host_ip']},fork,reuseaddr"
            forwarder = self._detach("socat", listen, f"TCP:{ADDRESSES[self.name]}:{port['target']}")
            (self.folder / f"port-{port['published']}").write_text(str(forwarder))

    def _detach(self, *command: str) -> int:
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                command, cwd=self.folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
            ).pid

    def _status(self) -> str:
        """The exit status, or nothing while it runs."""
        status = self.folder / "status"
        return status.read_text().strip() if status.exists() else ""

    def _wait(self, is_done: Callable[[], bool], seconds: float, goal: str) -> None:
        deadline = time.monotonic() + seconds
        while not is_done():
            if (self._status() or time.monotonic() > deadline) and not is_done():
                sys.exit(f"{self.name} did not {goal}:\n{(self.folder / 'log').read_text()}")
            time.sleep(1)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("docker")
    compose = parser.add_subparsers(required=True).add_parser("compose")
    compose.add_argument("--profile", default="")
    verbs = compose.add_subparsers(dest="verb", required=True)
    verbs.add_parser("build")
    verbs.add_parser("down").add_argument("--volumes", action="store_true")
    up = verbs.add_parser("up")
    for flag in ("--detach", "--wait", "--build"):
        up.add_argument(flag, action="store_true")
    up.add_argument("services", nargs="*")
    execute = verbs.add_parser("exec")
    execute.add_argument("-T", action="store_true")
    execute.add_argument("--env", action="append", default=[])
    execute.add_argument("service")
    execute.add_argument("command", nargs=argparse.REMAINDER)
    return parser.parse_args()


def main() -> None:
    asked = parse_arguments()
    config = ["docker-compose", "--profile", asked.profile, "config", "--format", "json"]
    services = json.loads(output(*config, *getattr(asked, "services", [])))["services"]
    if asked.verb == "exec":
        os.execvp(
            "nsenter", Container(asked.service, services[asked.service]).inside(asked.command, asked.env)
        )
    order = TopologicalSorter({name: service.get("depends_on", {}) for name, service in services.items()})
    containers = [Container(name, services[name]) for name in order.static_order()]
    if asked.verb == "build" or getattr(asked, "build", False):
        for container in {container.image: container for container in containers}.values():
            container.build()
    if asked.verb == "up":
        for container in containers:
            container.up()
    if asked.verb == "down":
        for container in reversed(containers):
            container.down()
        if asked.volumes:
            shutil.rmtree(VOLUMES)


if __name__ == "__main__":
    main()
