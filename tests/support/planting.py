"""Plants a fault in every Python process that a test starts, as a faulty compiler would."""

import os

# It runs as the module is imported, so that processes which never load the kernels stay light.
_HOOK = """
import sys
from importlib.machinery import PathFinder

class Planter:
    def find_spec(self, name, path, target=None):
        if name in FAULTS:
            spec = PathFinder.find_spec(name, path)
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), exec(FAULTS[name], vars(module)))
            return spec

sys.meta_path.insert(0, Planter())
"""

WRONG_BANDS = {
    "gatcore.kernels.cpu.blocks": """
def attend_bands(*arguments, right=attend_bands):
    right(*arguments)
    outputs = arguments[-2]
    outputs *= -1
"""
}
WRONG_ROWS = {
    "gatcore.kernels.cpu.blocks": """
def attend_rows(*arguments, right=attend_rows):
    right(*arguments)
    totals = arguments[-1]
    totals *= 1.01
"""
}
WRONG_GRADIENT = {
    "gatcore.kernels.cpu.operator": """
def backward(*arguments, right=backward):
    scores, values = right(*arguments)
    return scores._replace(v=-scores.v), values
"""
}


def plant(folder, faults):
    """The variables that plant `faults`, which is code to run at the end of each named module.

    Verdicts go to `folder` too, since no digest covers the faults. The compiled kernels stay shared.
    """
    folder.mkdir(parents=True, exist_ok=True)
    own_verdicts = f"_files = lambda key: [Path({str(folder / 'verdicts')!r}, key)]"
    faults = {"gatcore.selfcheck.verdicts": own_verdicts} | faults
    (folder / "sitecustomize.py").write_text(f"FAULTS = {faults!r}\n{_HOOK}")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
