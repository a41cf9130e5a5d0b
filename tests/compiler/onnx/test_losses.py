"""The classification losses."""

import numpy as np
import pytest

import ingot
from one_node import Fed, check, fed, run

LABELS = np.array([[0, 4, -100], [2, 2, 1]])


@pytest.mark.parametrize("op", ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"])
@pytest.mark.parametrize("reduction", ["none", "sum", "mean"])
@pytest.mark.parametrize("weights", [[], [Fed("m")]])
def test_with_an_ignored_label(op, reduction, weights):
    check(op, Fed(2, "m", 3), fed(LABELS), *weights, reduction=reduction, ignore_index=-100)


def test_an_ignored_label_hides_an_infinite_loss():
    logs = fed([[-np.inf, 0], [-2, -3]], np.float32)
    assert run("NegativeLogLikelihoodLoss", logs, fed([0, 1]), ignore_index=0) == 3


def test_a_label_out_of_range():
    with pytest.raises(ingot.Error, match=r"'tested'.*index -100"):
        run("SoftmaxCrossEntropyLoss", Fed(2, 5, 3), fed(LABELS))
