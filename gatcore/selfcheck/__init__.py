"""Compiled code is used only once it has matched its plain definition, on this build and this device.

Compilers have faults that only some processors meet, and tests cannot run on every one of those.
"""

from gatcore.selfcheck.paths import FastPath, load_checked
from gatcore.selfcheck.usage import Usage, current_usage

__all__ = ["FastPath", "Usage", "current_usage", "load_checked"]
