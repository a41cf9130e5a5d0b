#!/bin/sh
# Checks a GPU against the CPU, runs compute-sanitizer, and races PyTorch. It installs and downloads nothing.
# `bench/gpu.sh --help` lists the options, and README.md beside this file says how it measures.
set -eu

bench=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd)
python=${INGOT_BENCH_PYTHON:-python3}
limit=590

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "bench: needs Python 3.11 or later; INGOT_BENCH_PYTHON names the one to use" >&2
    exit 1
fi

# This tree's build, or else what --pack made of it, comes before an installed Ingot.
export PYTHONPATH="$bench:$bench/../build/python:$bench/../build/packed${PYTHONPATH:+:$PYTHONPATH}"

# Neither lies beside the NVRTC that pip installs with PyTorch, where an installed Ingot would find it.
nvrtc=$("$python" -c 'import pathlib, sys
print(":".join({str(file.parent) for top in sys.path for file in pathlib.Path(top).glob("nvidia/*/lib/libnvrtc.so.*")}))')
[ -z "$nvrtc" ] || export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$nvrtc"
export HF_HUB_OFFLINE=1 ORT_DISABLE_TELEMETRY=1 NVIDIA_TF32_OVERRIDE=0

status=0
timeout --foreground --kill-after=5 $limit "$python" -P -m ingot_bench.gpu "$@" || status=$?
if [ $status -eq 124 ]; then
    echo "bench: stopped after $limit seconds; --only runs a part" >&2
fi
exit $status
