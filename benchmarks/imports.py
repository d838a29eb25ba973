"""Importing 10 million edges against 1 million, through a live server, and the API's latency meanwhile.

Run: python -m benchmarks.imports
"""

import statistics
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import duckdb
import httpx
import psutil

from benchmarks.harness import format_bytes, format_seconds, in_fresh_process, peak_bytes, print_table, timed
from gatcore.datasets import read
from tests.support.service import Service

SIZES = (1_000_000, 10_000_000)
EDGES_PER_NODE = 10
FEATURES = 4


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    memory: int


def write_tables(folder: Path, edges: int) -> dict[str, Path]:
    """Text ids and random edges, so that no shortcut for numbered or sorted nodes could help."""
    nodes = edges // EDGES_PER_NODE
    paths = {role: folder / f"{role}-{edges}.csv" for role in ("nodes", "edges")}
    features = ", ".join(f"hash(i, {at}) % 10000 / 1000 AS f{at}" for at in range(FEATURES))
    queries = {
        "nodes": f"SELECT 'n' || i AS id, hash(i) % 7 AS label, {features} FROM range({nodes}) AS t(i)",
        "edges": f"SELECT 'n' || hash(2 * i) % {nodes} AS source, 'n' || hash(2 * i + 1) % {nodes} AS target "
        f"FROM range({edges}) AS t(i)",
    }
    with duckdb.connect() as connection:
        for role, query in queries.items():
            connection.execute(f"COPY ({query}) TO '{paths[role]}'")
    return paths


def cost_since(clock: float, cpu: float) -> Cost:
    return Cost(time.perf_counter() - clock, time.process_time() - cpu, peak_bytes())


def read_with_gatlab(paths: dict[str, Path]) -> tuple[Cost, int]:
    start = time.perf_counter(), time.process_time()
    edges = read(nodes=paths["nodes"], edges=paths["edges"]).facts.edges
    return cost_since(*start), edges


def read_with_pandas(paths: dict[str, Path]) -> tuple[Cost, int]:
    """What a notebook would do. Loading the libraries is not timed."""
    import numpy as np
    import pandas as pd
    import torch
    from torch_geometric.utils import remove_self_loops, to_undirected

    start = time.perf_counter(), time.process_time()
    nodes = pd.read_csv(paths["nodes"], index_col="id", dtype={"id": str})
    table = pd.read_csv(paths["edges"], dtype=str)
    ends = np.stack([nodes.index.get_indexer(table[end]) for end in ("source", "target")])
    edge_index = to_undirected(remove_self_loops(torch.from_numpy(ends))[0], num_nodes=len(nodes))
    torch.tensor(nodes.drop(columns="label").to_numpy(np.float32))
    return cost_since(*start), edge_index.shape[1] // 2


def upload(service: Service, name: str, paths: dict[str, Path]) -> tuple[Cost, list[float]]:
    """The upload's time, the memory it adds to the server's processes, and the latency of GET /jobs."""
    server = psutil.Process(service.popen.pid)
    resting, cpu = resident_bytes(server), ended_children_cpu(server)
    sizes, latencies, done = [resting], [], threading.Event()

    def watch() -> None:
        with httpx.Client(base_url=service.url, trust_env=False) as client:
            while not done.wait(0.02):
                latencies.append(timed(lambda: client.get("/jobs").raise_for_status()))
                sizes.append(resident_bytes(server))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        with paths["nodes"].open("rb") as nodes, paths["edges"].open("rb") as edges:
            form = {"data": {"name": name}, "files": {"nodes": nodes, "edges": edges}}
            seconds = timed(lambda: service.http.post("/datasets", **form).raise_for_status())
    finally:
        done.set()
        watcher.join()
    return Cost(seconds, ended_children_cpu(server) - cpu, max(sizes) - resting), latencies


def ended_children_cpu(server: psutil.Process) -> float:
    """Each import is a child process that ends."""
    times = server.cpu_times()
    return float(times.children_user + times.children_system)


def resident_bytes(server: psutil.Process) -> int:
    total = 0
    for process in (server, *server.children()):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_info().rss
    return total


def cells(cost: Cost) -> list[str]:
    return [format_seconds(cost.seconds), format_seconds(cost.cpu_seconds), format_bytes(cost.memory)]


def ratios(small: Cost, large: Cost) -> list[str]:
    return [f"{more / less:.1f}x" for less, more in zip(small, large, strict=True)]


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        tables = {size: write_tables(folder, size) for size in SIZES}
        with Service(folder / "home") as service:
            # The worker loads its libraries once, which must not count as the import's memory.
            service.run(
                {"data": {"n": 20, "p": 0.5, "q": 0.1, "kappa": 1}, "models": ["linear"], "trials": 1}
            )
            served = {size: upload(service, str(size), paths) for size, paths in tables.items()}
        rows = [
            [f"{size:,}", *cells(cost), *map(format_seconds, (statistics.median(waits), max(waits)))]
            for size, (cost, waits) in served.items()
        ]
        rows.append(["Ratio", *ratios(*(cost for cost, _ in served.values())), "", ""])
        print_table(
            ["Edges", "POST /datasets", "CPU time", "Added memory", "GET /jobs, median", "Slowest"], rows
        )

        rows, ours = [], []
        for size, paths in tables.items():
            cost, edges = in_fresh_process(read_with_gatlab, paths)
            peer, peer_edges = in_fresh_process(read_with_pandas, paths)
            assert edges == peer_edges
            ours.append(cost)
            rows.append([f"{size:,}", *cells(cost), *cells(peer)])
        rows.append(["Ratio", *ratios(*ours), "", "", ""])
        measures = ["CPU time", "Peak memory"]
        print_table(["Edges", "gatlab", *measures, "pandas and PyTorch Geometric", *measures], rows)


if __name__ == "__main__":
    main()
