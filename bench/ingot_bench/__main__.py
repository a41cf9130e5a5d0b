"""The command line: a subcommand for each measurement."""

import argparse
import sys
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from . import BenchError, bandwidth, chart, compiled, images, inputs, overhead, report, startup, store
from .cases import make_cases
from .catalogue import DEFAULT_CHECKS, DEFAULT_WORKLOADS, MODELS, RACEABLE, WORKLOAD_SETS, WORKLOADS
from .check import MODES, THREAD_COUNTS, check
from .engines import DEFAULT_ENGINES, ENGINES, Job
from .race import race


def make_job(name: str, folder: Path, batch: int, threads: int) -> Job:
    workload = RACEABLE[name]
    model = MODELS[workload.model]
    path = store.fetch(model, folder)
    signature = inputs.read_signature(path)
    feeds = inputs.seeded(model.task, signature, batch, workload.size)
    return Job(path, feeds, inputs.symbol_sizes(signature, feeds), threads)


def race_workload(name: str, options: argparse.Namespace) -> list[report.Row]:
    single = make_job(name, options.model_dir, options.batch, threads=1)
    goal = RACEABLE[name].goal if options.batch == 1 else 1.0
    rows = []
    for threads in options.threads:
        print(f"racing {name}, threads {threads}", file=sys.stderr)
        job = replace(single, threads=threads)
        entries = race(job, None, options.engines, options.rounds, options.turn_ms / 1e3)
        rows.append(report.Row(name, threads, entries, goal))
    return rows


def run_race(options: argparse.Namespace) -> bool:
    # An unwritable path or a missing model fails now, before there are results to lose.
    if options.json:
        options.json.touch()
    for name in options.models:
        store.fetch(MODELS[RACEABLE[name].model], options.model_dir)
    settings = report.Settings(options.engines, options.batch, options.rounds, options.turn_ms / 1e3)
    rows = []
    for name in options.models:
        rows += race_workload(name, options)
        if options.json:
            options.json.write_text(report.to_json(rows, settings))
    print(report.to_markdown(rows, settings))
    return not any(entry.failure for row in rows for entry in row.entries.values())


def run_chart(options: argparse.Namespace) -> bool:
    options.output.write_text(chart.draw(chart.read_bars(options.results)), encoding="utf-8")
    return True


def check_model(name: str, photos: list[Path], options: argparse.Namespace) -> bool:
    model = MODELS[name]
    try:
        path = store.fetch(model, options.model_dir)
        cases = make_cases(model, path, photos)
    except BenchError as error:
        print(f"{name:<29} FAILED: {error}", flush=True)
        return False
    passed = True
    for mode, jit in MODES.items():
        verdict = check(model, path, cases, jit, options.threads)
        print(f"{name:<29} {mode:<9} {verdict}", flush=True)
        passed = passed and not verdict.failures
    return passed


def run_check(options: argparse.Namespace) -> bool:
    photos = inputs.list_photos(options.photos) if options.photos else []
    print(
        f"Images: {len(photos)} photos." if photos else "Images: seeded noise, as no --photos DIR was given."
    )
    print(f"Threads: {', '.join(map(str, options.threads))}.")
    failed = [name for name in options.models if not check_model(name, photos, options)]
    print(f"FAILED: {' '.join(failed)}" if failed else "All passed.")
    return not failed


def run_profiler(options: argparse.Namespace) -> bool:
    passed = True
    for name in options.models:
        model = MODELS[WORKLOADS[name].model]
        path = store.fetch(model, options.model_dir)
        feeds = inputs.seeded(model.task, inputs.read_signature(path), 1, WORKLOADS[name].size)
        for threads in options.threads:
            cost = overhead.measure(path, feeds, threads, options.rounds)
            low, median, high = (f"{ratio - 1:+.2%}" for ratio in cost.ratio_quartiles)
            print(
                f"{name}, threads {threads}: {cost.plain_seconds * 1e3:.3f} ms; profiled {median} "
                f"(quartiles {low} to {high}; target {overhead.TARGET - 1:+.0%})",
                flush=True,
            )
            passed = passed and cost.ratio <= overhead.TARGET
    return passed


def run_bandwidth(options: argparse.Namespace) -> bool:
    for line in bandwidth.table(options.rounds):
        print(line, flush=True)
    return True


def run_startup(options: argparse.Namespace) -> bool:
    print(startup.HEADER)
    for name in options.models:
        print(
            startup.row(name, make_job(name, options.model_dir, 1, options.threads), options.rounds),
            flush=True,
        )
    return True


def run_compiled(options: argparse.Namespace) -> bool:
    print(compiled.HEADER)
    for name in options.models:
        job = make_job(name, options.model_dir, 1, options.threads)
        print(compiled.row(name, job, options.rounds), flush=True)
    return True


def run_fetch(options: argparse.Namespace) -> bool:
    for name in options.models:
        print(store.fetch(MODELS[name], options.model_dir), flush=True)
    return True


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected 1 or more, got {text}")
    return int(text)


def add_names(
    parser: argparse.ArgumentParser,
    flag: str,
    known: Collection[str],
    default: list[str],
    sets: dict[str, list[str]] | None = None,
) -> None:
    """An option that takes `known` names, `all` for every one of those, and `sets` or their members."""
    sets = {"all": list(known), **(sets or {})}

    class Choose(argparse.Action):
        def __call__(self, _: object, options: argparse.Namespace, names: list[str], *__: object) -> None:
            chosen = (each for name in names for each in sets.get(name, [name]))
            setattr(options, self.dest, list(dict.fromkeys(chosen)))

    parser.add_argument(
        flag,
        nargs="+",
        action=Choose,
        choices=[*sets, *dict.fromkeys(name for names in sets.values() for name in names)],
        default=default,
        metavar="NAME",
        help=f"from %(choices)s (default: {'all' if default == list(known) else ' '.join(default)})",
    )


def add_check_options(parser: argparse.ArgumentParser, models: list[str], threads: list[int]) -> None:
    parser.set_defaults(run=run_check)
    add_names(parser, "--models", MODELS, models)
    parser.add_argument(
        "--threads", nargs="+", type=positive, default=threads, help=f"default: {' '.join(map(str, threads))}"
    )
    parser.add_argument("--photos", type=Path, metavar="DIR", help="photos for the classifiers")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bench/run", epilog="With no command, it runs race.")
    commands = parser.add_subparsers(required=True)

    racing = commands.add_parser("race", help="time Ingot against ONNX Runtime and OpenVINO")
    racing.set_defaults(run=run_race)
    add_names(racing, "--models", WORKLOADS, DEFAULT_WORKLOADS, WORKLOAD_SETS)
    add_names(racing, "--engines", ENGINES, DEFAULT_ENGINES)
    racing.add_argument("--threads", nargs="+", type=positive, default=[1, 2], help="default: 1 2")
    racing.add_argument("--batch", type=positive, default=1, help="default: %(default)s")
    racing.add_argument("--rounds", type=positive, default=18, help="default: %(default)s")
    racing.add_argument(
        "--turn-ms", type=positive, default=100, help="timed part of a turn (default: %(default)s)"
    )
    racing.add_argument("--json", type=Path, metavar="FILE", help="write every figure here too")

    charting = commands.add_parser("chart", help="draw a race's speeds and goals as SVG")
    charting.set_defaults(run=run_chart)
    charting.add_argument("results", type=Path, help="what race --json wrote")
    charting.add_argument("-o", "--output", type=Path, required=True, metavar="FILE")

    checking = commands.add_parser("check", help="compare Ingot's answers with ONNX Runtime's")
    add_check_options(checking, DEFAULT_CHECKS, THREAD_COUNTS)

    surveying = commands.add_parser("models", help="the same for every model, at one thread count")
    add_check_options(surveying, list(MODELS), [2])

    profiling = commands.add_parser("profiler", help="time profiled runs against unprofiled ones")
    profiling.set_defaults(run=run_profiler)
    add_names(profiling, "--models", WORKLOADS, ["mobilenetv2"])
    profiling.add_argument("--threads", nargs="+", type=positive, default=[1, 2], help="default: 1 2")
    profiling.add_argument("--rounds", type=positive, default=100, help="default: %(default)s")

    streaming = commands.add_parser("bandwidth", help="time memory-bound graphs, on one thread")
    streaming.set_defaults(run=run_bandwidth)
    streaming.add_argument("--rounds", type=positive, default=10, help="default: %(default)s")

    starting = commands.add_parser("startup", help="time a load and the first answer, and weigh the process")
    starting.set_defaults(run=run_startup)
    add_names(starting, "--models", WORKLOADS, ["resnet50", "bert-base-128"])
    starting.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    starting.add_argument("--rounds", type=positive, default=7, help="default: %(default)s")

    imaging = commands.add_parser("images", help="time the preparation of photos against other libraries")
    images.add_options(imaging, positive)

    compiling = commands.add_parser("compiled", help="weigh and time the libraries of ingot compile")
    compiling.set_defaults(run=run_compiled)
    add_names(compiling, "--models", WORKLOADS, ["resnet50", "minilm-128", "bert-base-128"])
    compiling.add_argument("--threads", type=positive, default=2, help="default: %(default)s")
    compiling.add_argument("--rounds", type=positive, default=10, help="default: %(default)s")

    fetching = commands.add_parser("fetch", help="download or export models, and print their paths")
    fetching.set_defaults(run=run_fetch)
    add_names(fetching, "--models", MODELS, DEFAULT_CHECKS)

    for command in (racing, checking, surveying, profiling, starting, imaging, compiling, fetching):
        command.add_argument(
            "--model-dir",
            type=Path,
            default=store.default_folder(),
            metavar="DIR",
            help="where the model files are kept (default: %(default)s)",
        )
    return parser


def main(arguments: list[str]) -> int:
    if not arguments or (arguments[0].startswith("-") and arguments[0] not in ("-h", "--help")):
        arguments = ["race", *arguments]
    options = make_parser().parse_args(arguments)
    try:
        return 0 if options.run(options) else 1
    except (BenchError, OSError, ModuleNotFoundError) as error:
        print(f"bench: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
