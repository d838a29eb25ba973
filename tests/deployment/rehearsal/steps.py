"""A server's life, from release 0.1.0 to this tree, by the commands of the deployment page."""

import os
import shutil
import subprocess
import time
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import httpx
import numpy as np
import pytest

import gatlab
from gatlab.transport import Record
from tests.deployment.manual import ROOT, documented
from tests.support.waiting import wait_for

RELEASE = "8836131"
SCRATCH = Path(os.environ["SCRATCH"])
CLONE = SCRATCH / "clone"
URL = "http://127.0.0.1:8000"
QUICK = {"data": {"n": 200, "p": 0.5, "q": 0.2, "kappa": 1}, "models": ["linear", "gcn"], "trials": 3}
LONG = {"data": {"n": 20_000, "p": 0.5, "q": 0.2, "kappa": 1}, "models": ["gcn", "mlp_gat"], "trials": 300}
OWN_LAYER = {
    "kind": "train",
    "data": {"source": "dataset", "name": "minesweeper"},
    "models": ["gat", {"type": "layer", "name": "mine", "layer": "cosine"}],
    "training": {"epochs": 3},
    "trials": 1,
}
INSTALL, BACKUP, UPGRADE, RESTORE = map(documented, ["openssl rand", "pg_dump", "git pull", "pg_restore"])
BEGAN = time.monotonic()


def step(title: str) -> None:
    print(f"=== {time.monotonic() - BEGAN:.0f} s: {title}", flush=True)


def shell(script: str, folder: Path = CLONE) -> None:
    subprocess.run(["bash", "-exc", script], cwd=folder, stdin=subprocess.DEVNULL, check=True)


def clone_the_release() -> None:
    """The clone's next `git pull` brings this working tree, without the files that git ignores."""
    origin = SCRATCH / "origin"
    commit = "git -c user.name=lab -c user.email=lab@lab.example commit --quiet --message"
    script = f"""
        git init --quiet --initial-branch main {origin}; cd {origin}
        git -C {ROOT} archive {RELEASE} | tar --extract; git add --all; {commit} release
        git clone --quiet . {CLONE}
        git --work-tree {ROOT} add --all; {commit} next
    """
    shell(script, SCRATCH)


def install() -> gatlab.Client:
    shell(f'{INSTALL}echo "$GATLAB_TOKEN" > {SCRATCH}/token')
    assert httpx.get(f"{URL}/jobs").status_code == 401
    return gatlab.Client(URL, (SCRATCH / "token").read_text())


def served_version() -> str:
    return str(httpx.get(f"{URL}/readyz").raise_for_status().json()["version"])


def means(job: gatlab.Job) -> list[float]:
    return [row["metrics"]["node_accuracy"]["mean"] for row in job.refresh().wait(progress=False).results()]


def start_long_job(lab: gatlab.Client) -> gatlab.Job:
    job = lab.submit(LONG)
    wait_for(lambda: job.refresh().record["progress"]["done"], "some trials")
    return job


def contents(lab: gatlab.Client) -> tuple[dict[str, list[Record]], list[Record]]:
    return {job.id: job.results() for job in lab.jobs()}, lab.datasets()


def mount_folders() -> None:
    with (CLONE / ".env").open("a") as dotenv:
        # Nothing listens at the proxy's address, so a health check that used it would fail.
        dotenv.write(documented("GATLAB_MIRROR_FOLDER") + "http_proxy=http://127.0.0.1:9\n")
    shutil.copytree(ROOT / "examples", CLONE / "layers")
    shutil.copytree(os.environ["GATLAB_DATASET_MIRROR"], CLONE / "mirror")


def main() -> None:
    step("Install release 0.1.0")
    clone_the_release()
    lab = install()
    assert served_version() == "0.1.0"
    lab.upload_arrays("ring", [np.arange(9), np.roll(np.arange(9), 1)])
    finished = lab.submit(QUICK)
    finished_means = means(finished)

    step("Back it up, while a job runs")
    unfinished = start_long_job(lab)
    shell(f"{BACKUP}mv gatlab.dump release.dump")
    assert unfinished.refresh().status == "running"
    long_means = means(unfinished)

    step("Upgrade, while a job runs")
    mount_folders()
    # A job that began before the build would end during it.
    build, stop, start = UPGRADE.partition("docker compose --profile gpu down\n")
    shell(build)
    interrupted = start_long_job(lab)
    shell(stop)
    stopped_at = datetime.now(UTC)
    shell(start)
    assert served_version() == version("gatlab")
    assert means(finished) == finished_means == means(lab.submit(QUICK))
    assert means(interrupted) == long_means
    assert datetime.fromisoformat(interrupted.record["finished_at"]) > stopped_at

    step("Use the image and its mounts")
    shell("""
        test "$(docker compose exec -T worker id -u)" = 10001
        docker compose exec -T worker python -c 'import torch; assert torch.version.cuda is None'
        docker compose exec -T worker gatlab doctor
    """)
    lab.upload_dataset("minesweeper")
    assert [row["model"] for row in lab.run(OWN_LAYER, progress=False).results()] == ["gat", "mine"]

    step("Back up, and restore over later work")
    backed_up = contents(lab)
    shell(BACKUP)
    later = lab.run(QUICK, progress=False)

    step("A damaged backup changes nothing")
    shell("cp gatlab.dump whole.dump; truncate --size -1000 gatlab.dump")
    with pytest.raises(subprocess.CalledProcessError):
        shell(RESTORE)
    shell("docker compose up --detach --wait; cp whole.dump gatlab.dump")
    assert means(later) == finished_means
    shell(RESTORE)
    assert contents(lab) == backed_up

    step("Restore the release's backup, whose running job resumes")
    shell(f"cp release.dump gatlab.dump\n{RESTORE}")
    assert [dataset["name"] for dataset in lab.datasets()] == ["ring"]
    assert (means(finished), means(unfinished)) == (finished_means, long_means)

    step("Restore on empty volumes")
    shell(f"docker compose down --volumes; cp whole.dump gatlab.dump\n{RESTORE}")
    assert contents(lab) == backed_up

    step("Install this tree afresh")
    shell("docker compose down --volumes")
    assert means(install().submit(QUICK)) == finished_means

    step("Build the GPU image, whose worker finds no card")
    shell("docker compose --profile gpu build")
    start_all = ["docker", "compose", "--profile", "gpu", "up", "--detach", "--wait"]
    refusal = subprocess.run(start_all, cwd=CLONE, capture_output=True, text=True).stderr
    assert "cannot use cuda:0" in refusal and "Traceback" not in refusal, refusal
    shell("docker compose --profile gpu down")
    step("Passed")


if __name__ == "__main__":
    main()
