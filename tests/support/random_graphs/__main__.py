"""Checks a range of seeds.

PYTHONPATH=tests/support python -m random_graphs FIRST COUNT [--no-jit] [--print]
"""

import argparse
import sys

import onnx

from . import BATCH, RUNS, Generator, check_seed, compile_together


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--no-jit", action="store_true")
    parser.add_argument("--print", action="store_true", help="print each graph first")
    arguments = parser.parse_args()
    failures = judged = 0
    for seed in range(arguments.first, arguments.first + arguments.count):
        if not arguments.no_jit and (seed - arguments.first) % BATCH == 0:
            compile_together(range(seed, min(seed + BATCH, arguments.first + arguments.count)))
            print(f"at seed {seed}", file=sys.stderr, flush=True)
        if arguments.print:
            model, runs = Generator(seed).build()
            print(
                onnx.printer.to_text(model.graph),
                [{k: v.shape for k, v in run.items()} for run in runs],
                flush=True,
            )
        try:
            judged += check_seed(seed, not arguments.no_jit)
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {type(error).__name__}: {error}", flush=True)
    print(
        f"{failures} of {arguments.count} graphs failed; a reference judged {judged} runs, of {RUNS} a graph"
    )
    return int(failures > 0)


if __name__ == "__main__":
    raise SystemExit(main())
