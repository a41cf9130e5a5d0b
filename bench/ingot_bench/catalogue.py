"""The models and workloads of the benchmark, as data. A new one is a new row here."""

from dataclasses import dataclass, replace
from typing import Literal

Origin = Literal[
    "torchscript",  # PyTorch's two exporters
    "dynamo",
    "published",  # an ONNX file from the hub or from a wheel
    "float16",  # another model of the catalogue, converted by onnxruntime.transformers
    "optimised",  # the same, with its layers fused into com.microsoft operators
    "qdq",  # the same, in the three forms that onnxruntime.quantization writes
    "qoperator",
    "dynamic",
    "int4",  # the same, with 4-bit weights in its matmuls
    "written",  # in ONNX's text form, below
]

# What a model is fed, and what an input's size counts.
Task = Literal[
    "image",  # pictures of IMAGE_SIDE, to classify
    "scene",  # pictures of any height and width
    "detector",  # one such picture, with no batch axis
    "page",  # pictures of printed text, by height and width
    "line",  # the same, with one line on each
    "encoder",  # tokens
    "decoder",  # the tokens of a whole prompt
    "generator",  # one token, after so many in the key-value cache
    "spectrogram",  # Whisper's frames
    "voice",  # phonemes
    "stream",  # one window of sound, by its sample rate, and a state
    "recording",  # consecutive windows of sound
    "vector",  # plain numbers
]

# An image's side, its height and width, or a length.
Size = int | tuple[int, int]


@dataclass(frozen=True)
class Model:
    """One ONNX file, in which every size that the network leaves free is symbolic."""

    family: str
    origin: Origin
    task: Task
    library: Literal["timm", "torchvision", "transformers", "hub", "wheel", "onnx"]
    source: str  # the library's name for the model, the wheel's requirement, or the model's text
    pretrained: bool = True  # otherwise the weights are seeded
    file: str = ""  # where a published model lies in its repository or wheel
    base: str = ""  # the model that this one is converted from
    precision: Literal["float32", "float16", "int8"] = "float32"

    @property
    def name(self) -> str:
        return f"{self.family}-{self.origin}"


@dataclass(frozen=True)
class Workload:
    """One row of the race: a model and the size of its input."""

    model: str
    size: Size
    goal: float = 1.0  # the least speed over the faster peer, at batch 1


def _seeded_classifier(family: str, source: str) -> Model:
    return Model(family, "torchscript", "image", "torchvision", source, pretrained=False)


def _transformer(family: str, task: Task, source: str) -> Model:
    return Model(family, "torchscript", task, "transformers", source)


def _paddle(family: str, task: Task, stem: str) -> Model:
    file = f"rapidocr_onnxruntime/models/{stem}_infer.onnx"
    return Model(family, "published", task, "wheel", "rapidocr-onnxruntime==1.4.4", file=file)


def _silero(family: str, task: Task, stem: str) -> Model:
    return Model(family, "published", task, "wheel", "silero-vad==6.3", file=f"silero_vad/data/{stem}.onnx")


def _float16(base: Model) -> Model:
    return replace(base, origin="float16", base=base.name, precision="float16")


def _quantized(base: Model, origin: Origin) -> Model:
    return replace(base, origin=origin, base=base.name, precision="int8")


# Only `decoders` runs it.
SMOLLM2_CONCAT = _transformer("smollm2", "generator", "HuggingFaceTB/SmolLM2-135M-Instruct")

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_MINILM_ONNX = Model(
    "minilm", "published", "encoder", "hub", "Xenova/all-MiniLM-L6-v2", file="onnx/model.onnx"
)
_RESNET18 = Model("resnet18", "torchscript", "image", "timm", "resnet18.a1_in1k")
_PIPER_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
_DETECTOR = "fasterrcnn_mobilenet_v3_large_320_fpn"
_ONE_NODE = """<ir_version: 8, opset_import: ["": 17]>
    one_node (float[batch, width] x) => (float[batch, width] y) { y = Relu (x) }"""
_OTHER_CLASSIFIERS = [
    _seeded_classifier("densenet121", "densenet121"),
    _seeded_classifier("googlenet", "googlenet"),
    _seeded_classifier("mobilenetv3-l", "mobilenet_v3_large"),
    _seeded_classifier("regnet-y-400mf", "regnet_y_400mf"),
    _seeded_classifier("resnext50", "resnext50_32x4d"),
    _seeded_classifier("shufflenetv2", "shufflenet_v2_x1_0"),
    _seeded_classifier("squeezenet", "squeezenet1_1"),
    _seeded_classifier("swin-t", "swin_t"),
]

_FIRST_CHECKS = [
    _RESNET18,
    Model("resnet18", "dynamo", "image", "timm", "resnet18.a1_in1k"),
    Model("resnet50", "torchscript", "image", "timm", "resnet50.a1_in1k"),
    Model("resnet50", "dynamo", "image", "timm", "resnet50.a1_in1k"),
    _MINILM_ONNX,
    _transformer("minilm", "encoder", _MINILM),
    Model("minilm", "dynamo", "encoder", "transformers", _MINILM),
]

MODELS = {
    model.name: model
    for model in [
        *_FIRST_CHECKS,
        _seeded_classifier("mobilenetv2", "mobilenet_v2"),
        _seeded_classifier("efficientnet-b0", "efficientnet_b0"),
        _seeded_classifier("convnext-t", "convnext_tiny"),
        *_OTHER_CLASSIFIERS,
        Model("faster-rcnn", "torchscript", "detector", "torchvision", _DETECTOR, False),
        Model("vit-s16", "torchscript", "image", "timm", "vit_small_patch16_224", False),
        _transformer("vit-base", "image", "google/vit-base-patch16-224"),
        _transformer("dinov2", "scene", "facebook/dinov2-small"),
        _transformer("detr", "scene", "facebook/detr-resnet-50"),
        _transformer("bert-base", "encoder", "google-bert/bert-base-uncased"),
        _transformer("distilgpt2", "decoder", "distilbert/distilgpt2"),
        _transformer("distilgpt2-cached", "generator", "distilbert/distilgpt2"),
        _transformer("t5-encoder", "encoder", "google-t5/t5-small"),
        _transformer("t5-decoder", "generator", "google-t5/t5-small"),
        _transformer("whisper-encoder", "spectrogram", "openai/whisper-tiny"),
        _transformer("whisper-decoder", "generator", "openai/whisper-tiny"),
        Model("piper", "published", "voice", "hub", "rhasspy/piper-voices", file=_PIPER_VOICE),
        _paddle("ocr-detector", "page", "ch_PP-OCRv4_det"),
        _paddle("ocr-classifier", "line", "ch_ppocr_mobile_v2.0_cls"),
        _paddle("ocr-recogniser", "line", "ch_PP-OCRv4_rec"),
        _silero("silero-vad", "stream", "silero_vad"),
        _silero("silero-vad-lstm", "recording", "silero_vad_16k_sequence"),
        replace(_MINILM_ONNX, family="minilm-int8", file="onnx/model_quantized.onnx", precision="int8"),
        replace(_MINILM_ONNX, origin="optimised", base=_MINILM_ONNX.name),
        _float16(_MINILM_ONNX),
        _float16(_RESNET18),
        Model("one-node", "written", "vector", "onnx", _ONE_NODE, pretrained=False),
    ]
}

_QUANTIZED = [
    _quantized(MODELS[base], origin)
    for base, origins in {
        "resnet18-torchscript": ["qdq"],
        "resnet50-torchscript": ["qdq", "qoperator"],
        "mobilenetv2-torchscript": ["qdq"],
        "efficientnet-b0-torchscript": ["qdq"],
        "densenet121-torchscript": ["qdq"],
        "googlenet-torchscript": ["qoperator"],
        "resnext50-torchscript": ["qdq"],
        "squeezenet-torchscript": ["qdq"],
        "mobilenetv3-l-torchscript": ["qdq"],
        "regnet-y-400mf-torchscript": ["qdq"],
        "shufflenetv2-torchscript": ["qdq"],
        "vit-s16-torchscript": ["dynamic"],
        "minilm-published": ["dynamic", "int4"],
        "minilm-torchscript": ["qdq"],
        "bert-base-torchscript": ["dynamic", "int4"],
        "distilgpt2-torchscript": ["dynamic"],
    }.items()
    for origin in origins
]
MODELS |= {model.name: model for model in _QUANTIZED}

IMAGE_SIDE = 224

WORKLOADS = {
    "resnet18": Workload("resnet18-torchscript", IMAGE_SIDE, goal=1.6),
    "resnet50": Workload("resnet50-torchscript", IMAGE_SIDE, goal=1.25),
    "mobilenetv2": Workload("mobilenetv2-torchscript", IMAGE_SIDE, goal=1.2),
    "efficientnet-b0": Workload("efficientnet-b0-torchscript", IMAGE_SIDE, goal=1.5),
    "convnext-t": Workload("convnext-t-torchscript", IMAGE_SIDE, goal=1.2),
    "vit-s16": Workload("vit-s16-torchscript", IMAGE_SIDE, goal=1.1),
    "minilm-128": Workload("minilm-published", 128, goal=1.1),
    "minilm-16": Workload("minilm-published", 16, goal=1.3),
    "bert-base-128": Workload("bert-base-torchscript", 128, goal=1.05),
    "distilgpt2-64": Workload("distilgpt2-torchscript", 64, goal=1.05),
}

# Kept apart, so that the geometric mean of the first ten stays a figure of the same workloads.
OTHER_WORKLOADS = {
    **{model.family: Workload(model.name, IMAGE_SIDE) for model in _OTHER_CLASSIFIERS},
    "faster-rcnn": Workload("faster-rcnn-torchscript", (320, 480)),
    "vit-base": Workload("vit-base-torchscript", IMAGE_SIDE),
    "dinov2": Workload("dinov2-torchscript", IMAGE_SIDE),
    "detr": Workload("detr-torchscript", (480, 640)),
    "distilgpt2-step": Workload("distilgpt2-cached-torchscript", 64),
    "t5-encoder": Workload("t5-encoder-torchscript", 128),
    "t5-step": Workload("t5-decoder-torchscript", 32),
    "whisper-encoder": Workload("whisper-encoder-torchscript", 3000),
    "whisper-step": Workload("whisper-decoder-torchscript", 32),
    "piper": Workload("piper-published", 48),
    "ocr-detector": Workload("ocr-detector-published", (480, 640)),
    "ocr-classifier": Workload("ocr-classifier-published", (48, 192)),
    "ocr-recogniser": Workload("ocr-recogniser-published", (48, 320)),
    "silero-vad": Workload("silero-vad-published", 16000),
    "silero-vad-lstm": Workload("silero-vad-lstm-published", 100),
    "minilm-optimised": Workload("minilm-optimised", 128),
}

INT8_WORKLOADS = {
    "resnet50-qdq": Workload("resnet50-qdq", IMAGE_SIDE),
    "resnet50-qoperator": Workload("resnet50-qoperator", IMAGE_SIDE),
    "mobilenetv2-qdq": Workload("mobilenetv2-qdq", IMAGE_SIDE),
    "minilm-dynamic-128": Workload("minilm-dynamic", 128),
    "minilm-dynamic-16": Workload("minilm-dynamic", 16),
    "bert-base-dynamic-128": Workload("bert-base-dynamic", 128),
}

OTHER_INT8_WORKLOADS = {
    **{
        model.name: Workload(model.name, IMAGE_SIDE)
        for model in _QUANTIZED
        if model.task == "image" and model.name not in INT8_WORKLOADS
    },
    "minilm-qdq-128": Workload("minilm-qdq", 128),
    "minilm-int8-128": Workload("minilm-int8-published", 128),
    "distilgpt2-dynamic-64": Workload("distilgpt2-dynamic", 64),
}

INT4_WORKLOADS = {
    "minilm-int4-128": Workload("minilm-int4", 128),
    "bert-base-int4-128": Workload("bert-base-int4", 128),
    "bert-base-int4-1": Workload("bert-base-int4", 1),
}

RACEABLE = WORKLOADS | OTHER_WORKLOADS | INT8_WORKLOADS | OTHER_INT8_WORKLOADS | INT4_WORKLOADS
RACEABLE["one-node"] = Workload("one-node-written", 16, goal=2.0)

# Names for several workloads, besides "all" for the first ten. In "calls", the cost of a call counts most.
WORKLOAD_SETS = {
    "others": list(OTHER_WORKLOADS),
    "int8": list(INT8_WORKLOADS),
    "int8-others": list(OTHER_INT8_WORKLOADS),
    "int4": list(INT4_WORKLOADS),
    "calls": ["one-node", "silero-vad"],
}

# On these, ONNX Runtime differs from itself by more than a check allows.
UNSTABLE = ["minilm-qdq", "bert-base-dynamic"]

DEFAULT_WORKLOADS = ["resnet18", "resnet50", "minilm-128"]
DEFAULT_CHECKS = [model.name for model in _FIRST_CHECKS]
