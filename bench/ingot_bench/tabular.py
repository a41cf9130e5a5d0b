"""`tabular`: races what scikit-learn, LightGBM and XGBoost export, on one row and on a batch."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx

from . import report, store
from .engines import Job
from .options import add_count, add_counts, add_models
from .race import race

ENGINES = ["ingot", "onnxruntime"]
FEATURES = 30
TRAINING_ROWS = 4000
CATEGORIES = 12
BOOSTING = {"n_estimators": 300, "max_depth": 6, "random_state": 0, "n_jobs": 1}
ROW_GOAL, BATCH_GOAL = 1.5, 2.0  # for tree ensembles


def table(rows: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Features, of which the first is a category and a twentieth of the others are missing, and a target."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, FEATURES), np.float32)
    x[:, 0] = random.integers(CATEGORIES, size=rows)
    y = np.sin(2 * x).sum(axis=1) + x[:, 1] * x[:, 2] + random.standard_normal(rows)
    x[:, 1:][random.random((rows, FEATURES - 1)) < 0.05] = np.nan
    return x, y


def _trained(estimator: Any, classes: int, **settings: object) -> Any:
    """With no classes, it is a regression."""
    x, y = table(TRAINING_ROWS, seed=0)
    return estimator.fit(x, y.argsort().argsort() * classes // len(y) if classes else y, **settings)


def _xgboost(classes: int) -> onnx.ModelProto:
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    model = _trained((xgboost.XGBClassifier if classes else xgboost.XGBRegressor)(**BOOSTING), classes)
    return onnxmltools.convert_xgboost(model, initial_types=[("x", FloatTensorType([None, FEATURES]))])


def _lightgbm(classes: int, **settings: object) -> onnx.ModelProto:
    import lightgbm
    import onnxmltools
    from onnxmltools.convert.common.data_types import FloatTensorType

    estimator = lightgbm.LGBMClassifier if classes else lightgbm.LGBMRegressor
    model = _trained(estimator(**BOOSTING | settings, verbose=-1), classes, categorical_feature=[0])
    return onnxmltools.convert_lightgbm(model, initial_types=[("x", FloatTensorType([None, FEATURES]))])


def _pipeline(name: str) -> onnx.ModelProto:
    import skl2onnx
    from sklearn import compose, ensemble, impute, linear_model, pipeline, preprocessing, svm

    numbers = pipeline.make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler())
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(sparse_output=False), [0]), (numbers, list(range(1, FEATURES)))
    )
    last = {
        # Votes of 1/128 add up exactly. Otherwise ONNX Runtime breaks ties by its number of threads.
        "forest": ensemble.RandomForestClassifier(128, random_state=0),
        "logistic": linear_model.LogisticRegression(),
        "svm": svm.SVC(),
    }[name]
    return skl2onnx.to_onnx(_trained(pipeline.make_pipeline(columns, last), 3), table(1, seed=0)[0])


# Each with whether it is a tree ensemble.
MODELS: dict[str, tuple[Callable[[], onnx.ModelProto], bool]] = {
    "xgboost-regressor": (partial(_xgboost, 0), True),
    "xgboost-classifier": (partial(_xgboost, 2), True),
    "lightgbm-regressor": (partial(_lightgbm, 0, max_depth=-1), True),
    "lightgbm-classifier": (partial(_lightgbm, 3, n_estimators=100), True),
    "sklearn-forest": (partial(_pipeline, "forest"), True),
    "sklearn-logistic": (partial(_pipeline, "logistic"), False),
    "sklearn-svm": (partial(_pipeline, "svm"), False),
}


def fetch(name: str, folder: Path) -> Path:
    # Training has a process of its own, since the engines' are forked from this one.
    def train(draft: Path) -> None:
        store.run_to_make(name, sys.executable, "-m", __name__, name, draft / store.MODEL_FILE)

    return store.made(folder / name, train) / store.MODEL_FILE


def run(options: argparse.Namespace) -> bool:
    paths = {name: fetch(name, options.model_dir) for name in options.models}
    passed = True
    for batch in options.batch:
        rows = []
        for name, path in paths.items():
            feeds = {onnx.load(path).graph.input[0].name: table(batch, seed=1)[0]}
            goal = (ROW_GOAL if batch == 1 else BATCH_GOAL) if MODELS[name][1] else 1.0
            for threads in options.threads:
                entries = race(
                    Job(path, feeds, {}, threads), None, ENGINES, options.rounds, options.turn_ms / 1e3
                )
                rows.append(report.Row(name, threads, entries, goal))
        print(
            report.to_markdown(rows, report.Settings(ENGINES, batch, options.rounds, options.turn_ms / 1e3))
        )
        passed = passed and not any(entry.failure for row in rows for entry in row.entries.values())
    return passed


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(run=run)
    add_models(parser, MODELS, list(MODELS))
    add_counts(parser, "--threads", [1, 2])
    add_counts(parser, "--batch", [1, 2000])
    add_count(parser, "--rounds", 18)
    add_count(parser, "--turn-ms", 100, "timed part of a turn")


if __name__ == "__main__":
    onnx.save(MODELS[sys.argv[1]][0](), sys.argv[2])
