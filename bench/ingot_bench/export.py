"""Writes one model of the catalogue as ONNX: `python -m ingot_bench.export NAME FILE`."""

import shutil
import sys

import torch
from huggingface_hub import hf_hub_download

from .catalogue import IMAGE_SIDE, MODELS, Model

TORCHSCRIPT_OPSET = 17  # the first with LayerNormalization
OUTPUT_NAMES = {"image": "logits", "encoder": "last_hidden_state", "decoder": "logits"}


class Encoder(torch.nn.Module):
    """A text encoder with tensors for arguments and result."""

    def __init__(self, source: str) -> None:
        from transformers import AutoModel

        super().__init__()
        self.model = AutoModel.from_pretrained(source, dtype=torch.float32)

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, token_type_ids: torch.Tensor
    ) -> torch.Tensor:
        return self.model(
            input_ids=input_ids, attention_mask=attention_mask, token_type_ids=token_type_ids
        ).last_hidden_state


class Decoder(torch.nn.Module):
    """A language model that reads a whole prompt, with no key-value cache."""

    def __init__(self, source: str) -> None:
        from transformers import AutoModelForCausalLM

        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).logits


@torch.no_grad()
def imitate_training(network: torch.nn.Module) -> None:
    """Gives seeded weights the scale of trained ones, so that every layer shows in the output.

    Fresh biases are all 0, layer scales 1e-6 and batch-norm statistics 0 and 1: activations fade
    to denormals, exporters merge the equal tensors, and a wrong block changes nothing.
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
        network(torch.randn(8, 3, IMAGE_SIDE, IMAGE_SIDE))


def build(model: Model) -> torch.nn.Module:
    if model.library == "timm":
        import timm

        network = timm.create_model(model.source, pretrained=model.pretrained)
    elif model.library == "torchvision":
        import torchvision

        weights = "DEFAULT" if model.pretrained else None
        network = torchvision.models.get_model(model.source, weights=weights)
    else:
        network = Encoder(model.source) if model.task == "encoder" else Decoder(model.source)
    if not model.pretrained:
        imitate_training(network)
    return network.eval()


def example_inputs(model: Model) -> dict[str, torch.Tensor]:
    """No size is 1 and one row is padded, so that tracing takes no special case for the rule."""
    if model.task == "image":
        return {"input": torch.randn(2, 3, IMAGE_SIDE, IMAGE_SIDE)}
    tokens = torch.randint(1000, 2000, (2, 9))
    mask = torch.ones_like(tokens)
    mask[1, 6:] = 0
    inputs = {"input_ids": tokens, "attention_mask": mask}
    if model.task == "encoder":
        inputs["token_type_ids"] = torch.zeros_like(tokens)
    return inputs


def export(model: Model, path: str) -> None:
    if model.origin == "published":
        shutil.copyfile(hf_hub_download(model.source, "onnx/model.onnx"), path)
        return
    torch.manual_seed(0)
    network = build(model)
    inputs = example_inputs(model)
    output = OUTPUT_NAMES[model.task]
    axes = {0: "batch"} if model.task == "image" else {0: "batch", 1: "sequence"}
    if model.origin == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": [axes] * len(inputs)}
    else:
        options = {
            "dynamo": False,
            "opset_version": TORCHSCRIPT_OPSET,
            "dynamic_axes": dict.fromkeys([*inputs, output], axes),
        }
    torch.onnx.export(
        network,
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=[output],
        **options,
    )


if __name__ == "__main__":
    export(MODELS[sys.argv[1]], sys.argv[2])
