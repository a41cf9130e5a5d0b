"""Published models against ONNX Runtime: the part of `bench/run models` that needs no PyTorch.

The files are downloaded once, into the benchmark's folder of models.
"""

import functools

import pytest

from ingot_bench import store
from ingot_bench.cases import make_cases
from ingot_bench.catalogue import MODELS
from ingot_bench.check import MODES, check
from ingot_bench.downloads import DownloadError

PUBLISHED = [name for name, model in MODELS.items() if model.origin == "published"]


@functools.lru_cache(maxsize=1)
def prepare(name):
    path = store.fetch(MODELS[name], store.default_folder())
    return path, make_cases(MODELS[name], path, photos=[])


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("name", PUBLISHED)
def test_matches_onnxruntime_at_every_shape_from_one_load(name, mode):
    try:
        path, cases = prepare(name)
    except DownloadError as error:
        pytest.skip(str(error))
    verdict = check(MODELS[name], path, cases, jit=MODES[mode], thread_counts=[2])
    assert not verdict.failures, str(verdict)
