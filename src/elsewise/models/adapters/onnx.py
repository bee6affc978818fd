"""An ONNX model as a function of the data's rows."""

from collections import Counter
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.arrays import Array, blocks
from elsewise.core.errors import InputError
from elsewise.data.frames import Table
from elsewise.models.adapter import Adapter
from elsewise.models.features import as_matrix, category_text, match_features
from elsewise.models.guessing import are_probabilities, are_ranked_by

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_PROBE_ROWS = 2_000
_EXTERNAL_WEIGHTS = b"\n\x08location\x12"  # how protobuf spells the entry that names a tensor's own file


class Onnx(Adapter):
    """One tensor of all features, or one for each column. Labels and scores, scores alone, or one value come out."""

    sign: int = 1  # -1 where a single score belongs to the first class

    def __init__(self, model: Any, data: pd.DataFrame) -> None:
        """`model` is the path of a file, or a session of onnxruntime."""
        if isinstance(model, Path):
            content = model.read_bytes()
            # The bytes can travel to a worker on another machine, but only a path leads to weights beside the model.
            self.source: Any = str(model.resolve()) if _EXTERNAL_WEIGHTS in content else content
        else:
            self.source = model
        inputs, outputs = self.session.get_inputs(), self.session.get_outputs()
        by_column = len(inputs) > 1 or (inputs[0].name in data and inputs[0].shape[1:] in ([], [1]))
        features = match_features([tensor.name for tensor in inputs], data) if by_column else None
        width = len(inputs) if by_column else inputs[0].shape[-1]
        super().__init__(self, data, features, width if isinstance(width, int) else data.shape[1])
        self.by_column = by_column
        scores = [out.name for out in outputs if out.type.startswith(("seq(map", "tensor(float", "tensor(double"))]
        labels = [out.name for out in outputs if out.type.startswith(("tensor(int", "tensor(string", "tensor(bool"))]
        self.result, self.label = (scores or labels)[0], labels[0] if labels else None
        self.output = "label"
        if scores:
            complete = self.taken(data).dropna()
            sample = complete if len(complete) else data
            self._read_scores(sample.iloc[:: max(len(sample) // _PROBE_ROWS, 1)])

    @cached_property
    def session(self) -> Any:
        import onnxruntime

        if isinstance(self.source, onnxruntime.InferenceSession):
            return self.source
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Parallel work is by rows, in processes.
        options.log_severity_level = 4  # Its errors reach us as exceptions too.
        return onnxruntime.InferenceSession(self.source, options, providers=["CPUExecutionProvider"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    def predict(self, rows: Table) -> Array:
        answer = self._as_array(self._run(self.result, rows))
        return answer if self.sign > 0 else 1 - answer if self.output == "proba" else -answer

    def decide(self, rows: Table) -> Array:
        return self._as_array(self._run(self.label, rows))

    def _read_scores(self, sample: pd.DataFrame) -> None:
        """The runtime does not say what the scores are or whose they are, so see what it answers for real rows."""
        answer = self._run(self.result, sample)
        if isinstance(answer, list):
            self.classes = tuple(answer[0])
        scores = self._as_array(answer)
        # A classifier of scikit-learn's that has no probabilities gives its decision function, which is no logit.
        scikit_learns = self.session.get_modelmeta().producer_name == "skl2onnx" and self.label
        self.output = "proba" if are_probabilities(scores) else "score" if scikit_learns else "logits"
        if self.label is None:
            self.output = self.output if scores.ndim == 2 else "value"
            return
        labels = self.decide(sample)
        self.classes = self.classes or self._classes_of(scores, labels)
        self.decides = bool(self.classes) and set(labels.tolist()) <= set(self.classes)
        if self.decides and len(self.classes) > 2:
            self.decides = are_ranked_by(scores, pd.Index(self.classes).get_indexer(labels))
        if not self.decides:  # The scores cannot all be named, or say little about the label.
            self.result, self.output, self.classes, self.sign = self.label, "label", (), 1

    def _classes_of(self, scores: Array, labels: Array) -> tuple[Any, ...]:
        """The label that each column of scores stands for; none if the rows do not show it."""
        seen, count = sorted(set(labels.tolist())), scores.shape[1] if scores.ndim == 2 else 2
        if len(seen) == count == 2:  # A threshold may lie anywhere, so only the order of the scores tells.
            lead = scores[:, 1] - scores[:, 0] if scores.ndim == 2 else scores
            rises = np.median(lead[labels == seen[1]]) >= np.median(lead[labels == seen[0]])
            self.sign = 1 if rises or scores.ndim == 2 else -1
            return tuple(seen if rises or scores.ndim == 1 else seen[::-1])
        if scores.ndim == 1:
            return ()
        pairs = Counter(zip(scores.argmax(axis=1).tolist(), labels.tolist(), strict=True))
        commonest = dict(pair for pair, _ in reversed(pairs.most_common()))
        if all(column == label for column, label in commonest.items()):
            return tuple(range(count))
        return tuple(commonest[column] for column in range(count)) if len(set(commonest.values())) == count else ()

    def _as_array(self, answer: Any) -> Array:
        if isinstance(answer, list):
            return np.array([[row[label] for label in self.classes] for row in answer], np.float32)
        return answer.ravel() if answer.ndim == 2 and answer.shape[1] == 1 else answer

    def _run(self, output: str | None, rows: Table) -> Any:
        inputs, frame = self.session.get_inputs(), self.taken(rows)
        parts = [frame.iloc[:, [position]] for position in range(len(inputs))] if self.by_column else [frame]
        feed = {tensor.name: _tensor(part, tensor) for tensor, part in zip(inputs, parts, strict=True)}
        size = inputs[0].shape[0] if inputs[0].shape else None
        if not isinstance(size, int):
            answer = self.session.run([output], feed)[0]
            # Some converters lay their labels out in one line.
            return answer.T if len(frame) > 1 and getattr(answer, "shape", ()) == (1, len(frame)) else answer
        # Exported for batches of one size, so the last is filled up with its own rows.
        batches = (np.resize(np.arange(block.start, block.stop), size) for block in blocks(len(frame), size))
        answers = [self.session.run([output], {name: feed[name][batch] for name in feed})[0] for batch in batches]
        if isinstance(answers[0], list):
            return [row for answer in answers for row in answer][: len(frame)]
        return np.concatenate([np.reshape(answer, (size, -1)) for answer in answers])[: len(frame)]


def _tensor(part: pd.DataFrame, declared: Any) -> Array:
    name = declared.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(_DTYPES.get(name, name))
    if dtype.kind == "O":
        values = part.astype(object).where(part.notna(), "").map(category_text).to_numpy(dtype=object)
    else:
        values = as_matrix(part, {})
        if dtype.kind != "f" and (values != np.round(values)).any():
            raise InputError(f"The model takes whole numbers for {declared.name!r}, but there is a gap or a fraction.")
    return values.astype(dtype).reshape(-1) if len(declared.shape) == 1 else values.astype(dtype)
