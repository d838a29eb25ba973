#!/usr/bin/env bash
# Runs a command with gatlab's kernels, PyTorch, its compiler, its BLAS and NumPy all held to AVX2.
#
#     bash benchmarks/avx2.sh python -m benchmarks.networks
set -euo pipefail
export NUMBA_CPU_NAME=x86-64-v3 NUMBA_CPU_FEATURES=+avx,+avx2,+fma,+bmi,+bmi2,+popcnt
export ATEN_CPU_CAPABILITY=avx2 MKL_ENABLE_INSTRUCTIONS=AVX2 ONEDNN_MAX_CPU_ISA=AVX2
export NPY_DISABLE_CPU_FEATURES="X86_V4 AVX512_ICL AVX512_SPR"
exec "$@"
