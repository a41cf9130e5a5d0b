"""Embeds each line of a text file with a sentence model such as MiniLM, on Ray Data."""

import numpy as np
import workers
from tokenizers import Tokenizer

import ingot

MOST_TOKENS = 256


class Embedder:
    def __init__(self, model: str, tokenizer: str) -> None:
        self.model = ingot.load(model)
        self.tokenizer = Tokenizer.from_file(tokenizer)
        self.tokenizer.enable_padding()
        self.tokenizer.enable_truncation(MOST_TOKENS)

    def __call__(self, batch: workers.Batch) -> workers.Batch:
        encodings = self.tokenizer.encode_batch(list(batch["text"]))
        tokens = {
            "input_ids": np.int64([encoding.ids for encoding in encodings]),
            "attention_mask": np.int64([encoding.attention_mask for encoding in encodings]),
            "token_type_ids": np.int64([encoding.type_ids for encoding in encodings]),
        }
        outputs = self.model.run({port.name: tokens[port.name] for port in self.model.inputs})
        states = outputs[self.model.outputs[0].name]
        sums = states.sum(1, where=tokens["attention_mask"][..., None] != 0)
        return {"embedding": sums / np.linalg.norm(sums, axis=1, keepdims=True)}


if __name__ == "__main__":
    parser = workers.parser_for(__doc__)
    parser.add_argument("text", help="a UTF-8 file; blank lines are left out")
    parser.add_argument("--tokenizer", required=True, help="the model's tokenizer.json")
    options = parser.parse_args()
    with open(options.text, encoding="utf-8-sig") as file:
        lines = [line.strip() for line in file if line.strip()]
    workers.run(Embedder(options.model, options.tokenizer), "text", lines, options)
