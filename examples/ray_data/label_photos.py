"""Labels a folder's photos with an ImageNet classifier, on Ray Data. Every worker must see the folder."""

from pathlib import Path

import workers

import ingot

IMAGENET = {"crop": "center", "resize": 256, "mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}


class Labeller:
    def __init__(self, model: str, labels: str) -> None:
        self.model = ingot.load(model, preprocess=IMAGENET)
        self.labels = Path(labels).read_text(encoding="utf-8-sig").rstrip().splitlines()

    def __call__(self, batch: workers.Batch) -> workers.Batch:
        outputs = self.model.run({self.model.inputs[0].name: list(batch["path"])})
        scores = outputs[self.model.outputs[0].name]
        if scores.shape[1] != len(self.labels):
            raise ValueError(f"expected {scores.shape[1]} labels, but got {len(self.labels)}")
        return {"label": [self.labels[best] for best in scores.argmax(1)], "score": scores.max(1)}


if __name__ == "__main__":
    parser = workers.parser_for(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--labels", required=True, help="the classes' names, one a line")
    options = parser.parse_args()
    paths = [str(path) for path in ingot.image.find(options.folder.absolute())]
    workers.run(Labeller(options.model, options.labels), "path", paths, options)
