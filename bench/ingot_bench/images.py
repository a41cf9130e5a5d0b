"""`images`: the cost of preparing photos, photos to labels, and what fast=True does to the answers."""

import argparse
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from . import image_pipelines as pipelines
from . import inputs, store
from .catalogue import IMAGE_SIDE, MODELS, WORKLOADS
from .engines import load_ingot
from .options import add_count, add_counts, add_model_dir
from .rounds import take_turns

if TYPE_CHECKING:
    import ingot

PARTS = ["training", "labels", "answers"]
LARGE_SIZE = (4000, 3000)
LARGE_COUNT = 8
CAMERA_QUALITY = 90
SMALL_TARGET, LARGE_TARGET = 1.5, 3.5
CLASSIFIERS = ["mobilenetv2", "resnet50"]
BATCH = 4


def make_mosaics(photos: list[Path], folder: Path) -> list[Path]:
    """Photos side by side at their own scale. Enlarged ones would hold little detail, and decode too fast."""
    from PIL import Image, ImageOps

    tile = (400, 300)
    tiles = itertools.cycle([ImageOps.fit(Image.open(file).convert("RGB"), tile) for file in photos[:200]])
    files = [folder / f"mosaic{i}.jpg" for i in range(LARGE_COUNT)]
    for file in files:
        mosaic = Image.new("RGB", LARGE_SIZE)
        for corner in itertools.product(range(0, LARGE_SIZE[0], tile[0]), range(0, LARGE_SIZE[1], tile[1])):
            mosaic.paste(next(tiles), corner)
        mosaic.save(file, quality=CAMERA_QUALITY)
    return files


def make_enlargements(photos: list[Path], folder: Path) -> list[Path]:
    from PIL import Image, ImageOps

    files = [folder / f"enlarged{i}.jpg" for i in range(len(photos))]
    for photo, file in zip(photos, files, strict=True):
        large = ImageOps.fit(Image.open(photo).convert("RGB"), LARGE_SIZE, Image.Resampling.BICUBIC)
        large.save(file, quality=CAMERA_QUALITY)
    return files


def time_passes(
    passes: dict[str, pipelines.Pass], rounds: int, clock: Callable[[], float]
) -> dict[str, list]:
    """Seconds of each pass in each round, after a round to warm up."""

    def timed(run: pipelines.Pass) -> float:
        start = clock()
        run()
        return clock() - start

    for run in passes.values():
        run()
    return take_turns({name: partial(timed, run) for name, run in passes.items()}, rounds)


def training_rows(name: str, files: list[Path], judged: str, target: float, rounds: int) -> Iterator[str]:
    passes = {
        "Ingot": pipelines.with_ingot(files),
        "Ingot, fast": pipelines.with_ingot(files, fast=True),
        "torchvision v2": pipelines.with_torchvision(files),
        "Pillow": pipelines.with_pillow(files),
        "Pillow, draft": pipelines.with_pillow(files, draft=True),
        "OpenCV": pipelines.with_opencv(files),
    }
    seconds = {name: sum(each) for name, each in time_passes(passes, rounds, time.process_time).items()}
    kilobytes = statistics.mean(file.stat().st_size for file in files) / 1e3
    for pipeline, total in seconds.items():
        speed = seconds["torchvision v2"] / total
        verdict = f"{target}x, {'met' if speed >= target else 'MISSED'}" if pipeline == judged else ""
        milliseconds = total / rounds / len(files) * 1e3
        yield f"| {name}, {kilobytes:,.0f} KB | {pipeline} | {milliseconds:.2f} | {speed:.2f}x | {verdict} |"


def training_table(photos: list[Path], large: list[Path], rounds: int) -> Iterator[str]:
    yield "| photos | random crop, flip, normalise | CPU ms a photo | speed against torchvision | target |"
    yield "|---|---|--:|--:|---|"
    yield from training_rows(f"{len(photos)} given", photos, "Ingot", SMALL_TARGET, 2 * rounds)
    yield from training_rows(f"{len(large)} large", large, "Ingot, fast", LARGE_TARGET, rounds)


def classify(model: "ingot.Model", files: list[Path], threads: int, fast: bool = False) -> np.ndarray:
    from ingot import image

    loader = image.Loader(
        files, BATCH, pipelines.SIZE, "center", fast=fast, threads=threads, **pipelines.NORMAL
    )
    outputs = (model.run({model.inputs[0].name: batch.images}) for batch in loader)
    return np.concatenate([logits for output in outputs for logits in output.values()])


def labels_row(name: str, path: Path, files: list[Path], threads: int, rounds: int) -> str:
    """Both sides decode ahead on as many threads as they run the model on."""
    from concurrent.futures import ThreadPoolExecutor

    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the decoders need the cores
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    model = load_ingot(path, threads, jit=True)

    def with_peers() -> np.ndarray:
        with ThreadPoolExecutor(threads) as pool:
            prepared = pool.map(pipelines.center_with_pillow, files)
            batches = iter(lambda: list(itertools.islice(prepared, BATCH)), [])
            return np.concatenate(
                [session.run(None, {model.inputs[0].name: np.stack(b)})[0] for b in batches]
            )

    labels = {}
    passes = {
        "ours": lambda: labels.update(ours=classify(model, files, threads).argmax(1)),
        "peers": lambda: labels.update(peers=with_peers().argmax(1)),
    }
    seconds = time_passes(passes, rounds, time.perf_counter)
    ours, peers = (len(files) / statistics.median(each) for each in seconds.values())
    same = np.sum(labels["ours"] == labels["peers"])
    return f"| {name} | {threads} | {ours:.1f} | {peers:.1f} | {ours / peers:.2f}x | {same} of {len(files)} |"


def labels_table(photos: list[Path], options: argparse.Namespace) -> Iterator[str]:
    yield "| photos to labels | threads | Ingot, photos/s | Pillow and ONNX Runtime | speed | same label |"
    yield "|---|--:|--:|--:|--:|--:|"
    for name, threads in itertools.product(CLASSIFIERS, options.threads):
        path = store.fetch(MODELS[WORKLOADS[name].model], options.model_dir)
        yield labels_row(name, path, photos, threads, max(options.rounds // 2, 1))


def answers_table(sets: dict[str, list[Path]], options: argparse.Namespace) -> Iterator[str]:
    from ingot import image

    yield "| ResNet-50, fast=True | scaled by the decoder | same label | its probability moves: mean | most |"
    yield "|---|--:|--:|--:|--:|"
    threads = max(options.threads)
    model = load_ingot(store.fetch(MODELS[WORKLOADS["resnet50"].model], options.model_dir), threads, jit=True)
    for name, files in sets.items():
        exact, fast = (_softmax(classify(model, files, threads, fast)) for fast in (False, True))
        moves = np.take_along_axis(abs(exact - fast), exact.argmax(1, keepdims=True), 1)
        scaled = sum(max(image.place(file, size=IMAGE_SIDE, crop="center").scale) <= 0.5 for file in files)
        same = np.sum(exact.argmax(1) == fast.argmax(1))
        yield f"| {name} | {scaled} | {same} of {len(files)} | {moves.mean():.4f} | {moves.max():.4f} |"


def _softmax(logits: np.ndarray) -> np.ndarray:
    powers = np.exp(logits - logits.max(1, keepdims=True))
    return powers / powers.sum(1, keepdims=True)


def tables(options: argparse.Namespace, scratch: Path) -> Iterator[Iterator[str]]:
    photos = inputs.list_photos(options.photos)[: options.most]
    large = inputs.list_photos(options.large)[: options.most] if options.large else []
    if "training" in options.parts:
        yield training_table(photos, large or make_mosaics(photos, scratch), options.rounds)
    if "labels" in options.parts:
        yield labels_table(photos, options)
    if "answers" in options.parts:
        others = (
            {"large": large} if large else {"enlarged to 12 megapixels": make_enlargements(photos, scratch)}
        )
        yield answers_table({"given": photos} | others, options)


def run(options: argparse.Namespace) -> bool:
    met = True
    with tempfile.TemporaryDirectory(prefix="ingot-images-") as scratch:
        for table in tables(options, Path(scratch)):
            for line in table:
                print(line, flush=True)
                met = met and "MISSED" not in line
            print()
    return met


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    parser.add_argument("--photos", type=Path, metavar="DIR", required=True, help="photos of ImageNet's size")
    parser.add_argument(
        "--large", type=Path, metavar="DIR", help="camera photos (default: made of the others)"
    )
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add_count(parser, "--most", 64, "photos of a folder")
    add_counts(parser, "--threads", [1, 2], "for labels")
    add_count(parser, "--rounds", 6)
    add_model_dir(parser)
