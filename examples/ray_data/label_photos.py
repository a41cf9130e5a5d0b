"""Labels a folder's photos with a classifier, on Ray Data. Every worker must see the folder."""

from pathlib import Path

import workers

import ingot


class Labeller:
    def __init__(self, model: str, labels: str) -> None:
        self.model = ingot.load(model, preprocess="auto")
        self.labels = ingot.read_labels(labels)

    def __call__(self, batch: workers.Batch) -> workers.Batch:
        outputs = self.model.run({self.model.inputs[0].name: list(batch["path"])})
        scores = outputs[self.model.outputs[0].name]
        if scores.shape[1] != len(self.labels):
            raise ValueError(f"expected {scores.shape[1]} labels, but got {len(self.labels)}")
        return {"label": [self.labels[best] for best in scores.argmax(1)], "score": scores.max(1)}


if __name__ == "__main__":
    parser = workers.parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", required=True, help="the classes' names")
    options = parser.parse_args()
    paths = [str(path) for path in ingot.image.find(options.folder.absolute())]
    workers.run(Labeller(options.model, options.labels), "path", paths, options)
