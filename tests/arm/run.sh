#!/usr/bin/env bash
# Usage: run.sh FOLDER PROCESSOR [PYTEST OPTION]...
# Runs the tests that PROCESSOR.txt lists, on that emulated processor, with what install.sh put in
# FOLDER. Each kernel is compiled once, so the tests share one process and start no other.
set -euo pipefail
folder=$(realpath "$1")
processor=$2
shift 2

unset NUMBA_CPU_NAME NUMBA_CPU_FEATURES NUMBA_DISABLE_JIT PYTHONDONTWRITEBYTECODE
export PYTHONPATH=src:$folder/wheels NUMBA_CACHE_DIR=$folder/kernels/$processor
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
# A cast of NaN or of a huge float to an integer gives one value on x86 and another on ARM.
exec qemu-aarch64 -cpu "$processor" -L "$folder/root" "$folder/root/usr/bin/python3" -s \
  -m pytest --quiet -p no:cacheprovider -W "error:invalid value encountered in cast" \
  "@tests/arm/$processor.txt" "$@"
