"""The command line: a subcommand for each measurement."""

import argparse
import sys

from . import (
    bandwidth,
    chart,
    checking,
    clients,
    compiled,
    crowding,
    decoders,
    exit_status,
    fetching,
    images,
    interfaces,
    memory,
    overhead,
    racing,
    scaling,
    startup,
    tabular,
)
from .rounds import PROBE
from .sweep import command as sweep

# Each function adds its command's options, and sets `run` to what carries it out.
COMMANDS = {
    "race": (racing.add_options, "time Ingot against ONNX Runtime and OpenVINO"),
    "chart": (chart.add_options, "draw a race's speeds and goals as SVG"),
    "check": (checking.add_options, "compare Ingot's answers with ONNX Runtime's"),
    "models": (checking.add_survey_options, "the same for every model, at one thread count"),
    "sweep": (sweep.add_options, "time single layers of every operator family, and list the worst"),
    "decoders": (decoders.add_options, "time language models against onnxruntime-genai and llama.cpp"),
    "tabular": (tabular.add_options, "time scikit-learn, LightGBM and XGBoost exports against ONNX Runtime"),
    "clients": (clients.add_options, "time packages written for ONNX Runtime, under ingot exec and without"),
    "profiler": (overhead.add_options, "time profiled runs against unprofiled ones"),
    "bandwidth": (bandwidth.add_options, "time memory-bound graphs, on one thread"),
    "startup": (startup.add_options, "time a load and the first answer, and weigh the process"),
    "scaling": (scaling.add_options, "time and weigh the loads of very long and very wide graphs"),
    "images": (images.add_options, "time the preparation of photos against other libraries"),
    "compiled": (compiled.add_options, "weigh and time the libraries of ingot compile"),
    "interfaces": (
        interfaces.add_options,
        "time a run through Python, C, the command and a compiled library",
    ),
    "crowding": (crowding.add_options, "time more threads than cores, and an idle model"),
    "memory": (memory.add_options, "weigh a process before and after very many runs and loads"),
    "fetch": (fetching.add_options, "download or export models, and print their paths"),
}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", epilog="With no command, it runs race.")
    commands = parser.add_subparsers(required=True)
    for name, (add_options, purpose) in COMMANDS.items():
        add_options(commands.add_parser(name, help=purpose))
    return parser


def main(arguments: list[str]) -> int:
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["race", *arguments]
    options = make_parser().parse_args(arguments)
    status = exit_status(lambda: options.run(options))
    if PROBE.kept:
        print(PROBE.note(), file=sys.stderr)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
