"""NumPy and Hyperscan die with "Illegal instruction" on an x86 processor that is too old, so ask before they load."""

import ctypes
import os

from knn_milter.errors import UserError

# Of the level x86-64-v2, by their bits in the ECX register of CPUID's leaf 1.
_NEEDED = {"SSE3": 0, "SSSE3": 9, "SSE4.1": 19, "SSE4.2": 20, "POPCNT": 23}
_ECX = 2


class _Features(ctypes.Structure):
    """`struct cpuid_feature` of glibc's <sys/platform/x86.h>."""

    _fields_ = (("present", ctypes.c_uint * 4), ("usable", ctypes.c_uint * 4))


def check_processor() -> None:
    if os.uname().machine != "x86_64":
        return
    features_of = getattr(ctypes.CDLL(None), "__x86_get_cpuid_feature_leaf", None)
    if features_of is None:  # only glibc 2.33 and later can tell
        return
    features_of.restype = ctypes.POINTER(_Features)
    usable = features_of(0).contents.usable[_ECX]
    if missing := [name for name, bit in _NEEDED.items() if not usable >> bit & 1]:
        raise UserError(
            f"this processor lacks {', '.join(missing)}, which NumPy and Hyperscan need. "
            "In a virtual machine, choose the processor type `host` or `x86-64-v2` instead of `kvm64` or `qemu64`"
        )
