"""The inputs that a model is checked on, each with ONNX Runtime's answer."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from . import inputs
from .accuracy import Tensors
from .catalogue import IMAGE_SIDE, Model, Size
from .engines import EXACT_INTEGER_SUMS

Reference = Callable[[Tensors], Tensors]

IMAGE_BATCHES = [1, 2, 3, 5]
TOKEN_SHAPES = [(1, 1), (3, 1), (1, 2), (2, 7), (1, 16), (5, 33), (1, 128), (2, 257)]
# By task, the batch and size of each seeded input.
SHAPES: dict[str, list[tuple[int, Size]]] = {
    "scene": [(1, (224, 224)), (2, (126, 182)), (1, (333, 251))],
    "detector": [(1, (320, 480)), (1, (256, 192)), (1, (501, 333))],  # no two scores within 1e-4
    "page": [(1, (32, 128)), (2, (96, 224)), (1, (320, 256))],
    "line": [(1, (48, 192)), (3, (48, 320)), (2, (48, 117))],
    "encoder": TOKEN_SHAPES,
    "decoder": TOKEN_SHAPES,
    "spectrogram": [(1, 3000), (2, 3000)],
    "voice": [(1, 3), (1, 37), (2, 14)],
    "recording": [(1, 1), (1, 7), (1, 60)],
    "vector": [(1, 16), (3, 5)],
}
GENERATIONS = [(1, 5, 32), (3, 1, 4)]  # the batch, the prompt's tokens and the tokens generated
STREAMS = [(1, 16000, 12), (3, 16000, 4), (2, 8000, 8)]  # the batch, the sample rate and the windows
SENTENCES = [
    "The ferry leaves at dawn.",
    "Yes.",
    "Molten copper is poured into a mould, left to cool overnight, and stamped with its weight.",
    "How do I reset my password?",
    "A naïve café owner in Zürich charged 4.50 francs for tap water!",
    "Although the forecast promised a dry weekend, it rained from Friday evening until Monday "
    "morning, so the match was moved indoors and half of the spectators stayed at home.",
]


@dataclass(frozen=True)
class Case:
    label: str
    feeds: Tensors
    expected: Tensors
    # Inputs that an engine takes from its own outputs for the case before, so that errors can add up.
    carried: dict[str, str] = field(default_factory=dict)


def carry(carried: dict[str, str], outputs: Tensors) -> Tensors:
    return {name: outputs[source] for name, source in carried.items()}


def make_cases(model: Model, path: Path, photos: list[Path]) -> list[Case]:
    reference = _open_reference(path)
    signature = inputs.read_signature(path)
    if model.task == "generator":
        return [case for sizes in GENERATIONS for case in _generate(reference, signature, *sizes)]
    if model.task == "stream":
        return [case for sizes in STREAMS for case in _stream(reference, *sizes)]
    if model.task == "image":
        labelled = _images(signature, photos)
    elif model.precision == "int8":
        # On long runs of random tokens, ONNX Runtime with and without its optimisations agrees with
        # itself to a cosine of only 0.984.
        labelled = _texts(signature, model)
    elif model.task in ("encoder", "decoder"):
        labelled = _seeded(signature, model) | _texts(signature, model)
    else:
        labelled = _seeded(signature, model)
    return [Case(label, feeds, reference(feeds)) for label, feeds in labelled.items()]


def _open_reference(path: Path) -> Reference:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3  # errors only
    options.add_session_config_entry(EXACT_INTEGER_SUMS, "1")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda feeds: dict(zip(names, session.run(names, feeds), strict=True))


def _generate(
    reference: Reference, signature: inputs.Signature, batch: int, prompt: int, steps: int
) -> Iterator[Case]:
    """Greedy decoding from an empty cache."""
    cache = [name for name in signature if name.startswith(inputs.CACHE_PREFIX)]
    presents = {name: name.replace(inputs.CACHE_PREFIX, "present") for name in cache}
    feeds = inputs.generator_feeds(signature, batch, tokens=prompt, past=0)
    for step in range(steps):
        expected = reference(feeds)
        yield Case(f"batch {batch}, token {step + 1}", feeds, expected, presents if step else {})
        feeds = feeds | carry(presents, expected) | {"input_ids": expected["logits"][:, -1:].argmax(axis=2)}
        if "attention_mask" in feeds:
            feeds["attention_mask"] = np.ones((batch, prompt + step + 1), np.int64)


def _stream(reference: Reference, batch: int, rate: int, steps: int) -> Iterator[Case]:
    carried, expected = {}, {}
    for step, feeds in enumerate(inputs.stream_feeds(batch, rate, steps)):
        expected = reference(feeds | carry(carried, expected))
        yield Case(f"batch {batch} at {rate} Hz, window {step + 1}", feeds, expected, carried)
        carried = {"state": "stateN"}


def _seeded(signature: inputs.Signature, model: Model) -> dict[str, Tensors]:
    return {
        f"batch {batch}, size {size}": inputs.seeded(model.task, signature, batch, size)
        for batch, size in SHAPES[model.task]
    }


def _texts(signature: inputs.Signature, model: Model) -> dict[str, Tensors]:
    texts = {
        "one word": SENTENCES[1:2],
        "one sentence": SENTENCES[:1],
        "padded sentences": SENTENCES,
        "a paragraph": [" ".join(SENTENCES)],
    }
    return {label: inputs.sentences(signature, model.source, batch) for label, batch in texts.items()}


def _images(signature: inputs.Signature, photos: list[Path]) -> dict[str, Tensors]:
    """Every photo once, in batches of several sizes; noise for the sizes that they do not reach."""
    labelled = {}
    remaining = iter(photos)
    for turn, batch in enumerate(itertools.cycle(IMAGE_BATCHES)):
        if files := list(itertools.islice(remaining, batch)):
            labelled[", ".join(file.name for file in files)] = inputs.photos(signature, files)
        elif turn < len(IMAGE_BATCHES):
            labelled[f"noise, batch {batch}"] = inputs.seeded("image", signature, batch, IMAGE_SIDE)
        else:
            break
    return labelled
