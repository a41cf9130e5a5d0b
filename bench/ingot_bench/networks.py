"""The catalogue's PyTorch networks, each with tensors for arguments and results, ready to be traced."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

from . import signals
from .catalogue import IMAGE_SIDE, Model

Axes = dict[int, str]

BATCH = {0: "batch"}
TOKENS = {0: "batch", 1: "sequence"}
ENCODED = {0: "batch", 1: "encoded"}
DETECTOR_CLASSES = 5
DETECTIONS = 12


@dataclass(frozen=True)
class Network:
    """In the example inputs no free size is 1, so that tracing takes no special case for the rule."""

    module: torch.nn.Module
    inputs: dict[str, tuple[torch.Tensor, Axes]]
    outputs: dict[str, Axes]


class Adapter(torch.nn.Module):
    """Calls a function of `model`, whose weights the exporter finds as this module's."""

    def __init__(self, model: torch.nn.Module, function: Callable[..., object]) -> None:
        super().__init__()
        self.model = model
        self.function = function

    def forward(self, *tensors: torch.Tensor) -> object:
        return self.function(*tensors)


@torch.no_grad()
def imitate_training(network: torch.nn.Module, images: torch.Tensor | None = None) -> None:
    """Gives seeded weights the scale of trained ones, so that every layer shows in the output.

    Fresh biases are all 0, layer scales 1e-6 and batch-norm statistics 0 and 1: activations fade
    to denormals, exporters merge the equal tensors, scores tie, and a wrong block changes nothing.
    """
    for name, parameter in network.named_parameters():
        if name.endswith("layer_scale"):
            parameter.uniform_(0.1, 0.5)
        elif parameter.ndim == 1:
            parameter.add_(0.1 * torch.randn_like(parameter))
    network.eval()
    norms = [layer for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        norm.train()
    if norms:
        network(torch.randn(8, 3, IMAGE_SIDE, IMAGE_SIDE) if images is None else images)


def _pretrained(kind: str, model: Model) -> torch.nn.Module:
    import transformers

    return getattr(transformers, kind).from_pretrained(model.source, dtype=torch.float32)


def _by_keyword(network: torch.nn.Module, inputs: dict, outputs: dict[str, Axes], **fixed: object) -> Network:
    """A transformers model, whose arguments and results have the names of the inputs and outputs."""

    def call(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = network(**dict(zip(inputs, tensors, strict=True)), **fixed)
        return tuple(results[name] for name in outputs)

    return Network(Adapter(network, call), inputs, outputs)


def _padded_mask(length: int) -> torch.Tensor:
    mask = torch.ones(2, length, dtype=torch.int64)
    mask[1, 6:] = 0
    return mask


def _prompt() -> dict[str, tuple[torch.Tensor, Axes]]:
    return {
        "input_ids": (torch.randint(1000, 2000, (2, 9)), TOKENS),
        "attention_mask": (_padded_mask(9), TOKENS),
    }


def _classifier(model: Model) -> Network:
    images = (torch.randn(2, 3, IMAGE_SIDE, IMAGE_SIDE), BATCH)
    if model.library == "transformers":
        network = _pretrained("AutoModelForImageClassification", model)
        return _by_keyword(network, {"pixel_values": images}, {"logits": BATCH})
    if model.library == "timm":
        import timm

        network = timm.create_model(model.source, pretrained=model.pretrained)
    else:
        import torchvision

        network = torchvision.models.get_model(model.source, weights="DEFAULT" if model.pretrained else None)
    if not model.pretrained:
        imitate_training(network)
    return Network(network, {"input": images}, {"logits": BATCH})


def _scene_reader(model: Model) -> Network:
    inputs = {"pixel_values": (torch.randn(2, 3, 112, 168), {0: "batch", 2: "height", 3: "width"})}
    if model.family == "detr":
        network = _pretrained("AutoModelForObjectDetection", model)
        return _by_keyword(network, inputs, {"logits": BATCH, "pred_boxes": BATCH})
    return _by_keyword(_pretrained("AutoModel", model), inputs, {"last_hidden_state": TOKENS})


def _detector(model: Model) -> Network:
    import torchvision

    network = torchvision.models.get_model(
        model.source,
        weights_backbone=None,
        num_classes=DETECTOR_CLASSES,
        box_detections_per_img=DETECTIONS,
        image_mean=[0, 0, 0],
        image_std=[1, 1, 1],
    )
    # In white noise every box scores almost the same, and rounding would decide their order.
    random = np.random.default_rng(0)
    imitate_training(network, torch.tensor(np.stack([signals.patches(random, 320, 320) for _ in range(8)])))
    outputs = {name: {0: "detections"} for name in ("boxes", "labels", "scores")}

    def detect(image: torch.Tensor) -> tuple[torch.Tensor, ...]:
        (found,) = network([image])
        return tuple(found[name] for name in outputs)

    image = (torch.randn(3, 240, 300), {1: "height", 2: "width"})
    return Network(Adapter(network, detect), {"image": image}, outputs)


def _encoder(model: Model) -> Network:
    network = _pretrained("AutoModelForTextEncoding", model)
    inputs = _prompt()
    if hasattr(network.config, "type_vocab_size"):
        inputs["token_type_ids"] = (torch.zeros(2, 9, dtype=torch.int64), TOKENS)
    return _by_keyword(network, inputs, {"last_hidden_state": TOKENS})


def _decoder(model: Model) -> Network:
    network = _pretrained("AutoModelForCausalLM", model)
    return _by_keyword(network, _prompt(), {"logits": TOKENS}, use_cache=False)


def _spectrogram_encoder(model: Model) -> Network:
    network = _pretrained("AutoModel", model).get_encoder()
    features = torch.randn(2, network.config.num_mel_bins, 2 * network.config.max_source_positions)
    return _by_keyword(network, {"input_features": (features, BATCH)}, {"last_hidden_state": BATCH})


def _generator(model: Model) -> Network:
    """A decoder that extends the keys and values of its self-attention, named as Optimum names them."""
    import transformers

    config = transformers.AutoConfig.from_pretrained(model.source)
    tokens, past = 3, 6
    inputs = {"input_ids": (torch.randint(1000, 2000, (2, tokens)), TOKENS)}
    if config.is_encoder_decoder:
        kind = "AutoModelForSpeechSeq2Seq" if config.model_type == "whisper" else "AutoModelForSeq2SeqLM"
        inputs["encoder_hidden_states"] = (torch.randn(2, 11, config.hidden_size), ENCODED)
    else:
        kind = "AutoModelForCausalLM"
        inputs["attention_mask"] = (_padded_mask(past + tokens), {0: "batch", 1: "total"})
    network = _pretrained(kind, model)
    outputs = {"logits": TOKENS}
    head_size = config.hidden_size // config.num_attention_heads
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    for layer in range(config.num_hidden_layers):
        for part in ("key", "value"):
            cached = torch.randn(2, heads, past, head_size)
            inputs[f"past_key_values.{layer}.{part}"] = (cached, {0: "batch", 2: "past"})
            outputs[f"present.{layer}.{part}"] = {0: "batch", 2: "total"}

    def step(ids: torch.Tensor, context: torch.Tensor, *cached: torch.Tensor) -> tuple[torch.Tensor, ...]:
        cache = transformers.DynamicCache(zip(cached[::2], cached[1::2], strict=True))
        if config.is_encoder_decoder:
            both = transformers.EncoderDecoderCache(cache, transformers.DynamicCache())
            results = network(decoder_input_ids=ids, encoder_outputs=(context,), past_key_values=both)
        else:
            results = network(input_ids=ids, attention_mask=context, past_key_values=cache)
        return results.logits, *(tensor for layer in cache.layers for tensor in (layer.keys, layer.values))

    return Network(Adapter(network, step), inputs, outputs)


BUILDERS: dict[str, Callable[[Model], Network]] = {
    "image": _classifier,
    "scene": _scene_reader,
    "detector": _detector,
    "encoder": _encoder,
    "decoder": _decoder,
    "generator": _generator,
    "spectrogram": _spectrogram_encoder,
}
