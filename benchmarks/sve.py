"""The case that LLVM 22.1 miscompiles for ARM's SVE: with the repair, and with the self-check alone.

python -m benchmarks.sve [repaired | unrepaired]

It needs such a processor, which `benchmarks/sve.sh` emulates. Each part runs an uncompiled copy of gatcore.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REPAIR, WITHOUT_REPAIR = "_compress_by_llvm if on_x86 else _compress_by_lane", "_compress_by_llvm"
CASE = """
import json, gatcore
data = {"n": 300, "p": 0.5, "q": 0.3, "kappa": 4}
spec = {"data": data, "models": [{"type": "mlp_gat", "R": 1000}], "trials": 1}
outcome = gatcore.run(spec)
print(json.dumps([outcome.results[0]["metrics"]["edge_accuracy_intra"]["mean"], outcome.provenance]))
"""


def is_right(repaired: bool) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(
            ROOT / "gatcore", Path(folder, "gatcore"), ignore=shutil.ignore_patterns("__pycache__")
        )
        if not repaired:
            lanes = Path(folder, "gatcore/simd/lanes.py")
            lanes.write_text(lanes.read_text().replace(REPAIR, WITHOUT_REPAIR))
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        output = subprocess.check_output([sys.executable, "-c", CASE], cwd=folder, env=environment)
    accuracy, provenance = json.loads(output)
    name = "Repaired" if repaired else "Unrepaired"
    print(f"{name}: edge_accuracy_intra {accuracy}, with {json.dumps(provenance, indent=2)}", flush=True)
    expected = ("cpu", False) if repaired else ("reference", True)
    return accuracy == 1 and (provenance["backend"], bool(provenance["warnings"])) == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["repaired", "unrepaired"], help="by default, both")
    part = parser.parse_args().part
    verdicts = [is_right(repaired) for repaired in ([part == "repaired"] if part else [True, False])]
    sys.exit(0 if all(verdicts) else "That is not the expected outcome.")


if __name__ == "__main__":
    main()
