"""The models and workloads of the benchmark, as data. A new one is a new row here."""

from dataclasses import dataclass
from typing import Literal

# The first two are PyTorch's exporters; "published" is an ONNX file that the hub holds.
Origin = Literal["torchscript", "dynamo", "published"]
Task = Literal["image", "encoder", "decoder"]


@dataclass(frozen=True)
class Model:
    """One ONNX file, with a symbolic batch and, for text, a symbolic sequence length."""

    family: str
    origin: Origin
    task: Task
    library: Literal["timm", "torchvision", "transformers", "hub"]
    source: str  # the library's name for the model
    pretrained: bool = True  # otherwise the weights are seeded

    @property
    def name(self) -> str:
        return f"{self.family}-{self.origin}"


@dataclass(frozen=True)
class Workload:
    """One row of the race: a model and the size of its input."""

    model: str
    size: int  # an image's side in pixels, or the number of tokens


_MINILM = "sentence-transformers/all-MiniLM-L6-v2"

MODELS = {
    model.name: model
    for model in [
        Model("resnet18", "torchscript", "image", "timm", "resnet18.a1_in1k"),
        Model("resnet18", "dynamo", "image", "timm", "resnet18.a1_in1k"),
        Model("resnet50", "torchscript", "image", "timm", "resnet50.a1_in1k"),
        Model("resnet50", "dynamo", "image", "timm", "resnet50.a1_in1k"),
        Model("minilm", "published", "encoder", "hub", "Xenova/all-MiniLM-L6-v2"),
        Model("minilm", "torchscript", "encoder", "transformers", _MINILM),
        Model("minilm", "dynamo", "encoder", "transformers", _MINILM),
        Model("mobilenetv2", "torchscript", "image", "torchvision", "mobilenet_v2", False),
        Model("efficientnet-b0", "torchscript", "image", "torchvision", "efficientnet_b0", False),
        Model("convnext-t", "torchscript", "image", "torchvision", "convnext_tiny", False),
        Model("vit-s16", "torchscript", "image", "timm", "vit_small_patch16_224", False),
        Model("bert-base", "torchscript", "encoder", "transformers", "google-bert/bert-base-uncased"),
        Model("distilgpt2", "torchscript", "decoder", "transformers", "distilbert/distilgpt2"),
    ]
}

IMAGE_SIDE = 224

WORKLOADS = {
    "resnet18": Workload("resnet18-torchscript", IMAGE_SIDE),
    "resnet50": Workload("resnet50-torchscript", IMAGE_SIDE),
    "mobilenetv2": Workload("mobilenetv2-torchscript", IMAGE_SIDE),
    "efficientnet-b0": Workload("efficientnet-b0-torchscript", IMAGE_SIDE),
    "convnext-t": Workload("convnext-t-torchscript", IMAGE_SIDE),
    "vit-s16": Workload("vit-s16-torchscript", IMAGE_SIDE),
    "minilm-128": Workload("minilm-published", 128),
    "minilm-16": Workload("minilm-published", 16),
    "bert-base-128": Workload("bert-base-torchscript", 128),
    "distilgpt2-64": Workload("distilgpt2-torchscript", 64),
}

DEFAULT_WORKLOADS = ["resnet18", "resnet50", "minilm-128"]
DEFAULT_CHECKS = [
    name for name, model in MODELS.items() if model.family in ("resnet18", "resnet50", "minilm")
]
