"""An ONNX model as a function of a frame."""

from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from elsewise.core.errors import InputError
from elsewise.io.models.boosters import StoredModel
from elsewise.io.models.features import as_matrix, select

_DTYPES = {"float": "float32", "double": "float64", "string": "object"}
_PROBE_ROWS = 200


class Onnx(StoredModel):
    """One tensor of all features, or one for each column. Labels and scores, scores alone, or one value come out."""

    def __init__(self, path: Path, data: pd.DataFrame) -> None:
        self.content = path.read_bytes()
        inputs, outputs = self.session.get_inputs(), self.session.get_outputs()
        by_column = len(inputs) > 1 or (inputs[0].name in data and inputs[0].shape[1:] in ([], [1]))
        self.names = tuple(tensor.name for tensor in inputs) if by_column else None
        scores = [out.name for out in outputs if out.type.startswith(("seq(map", "tensor(float", "tensor(double"))]
        labels = [out.name for out in outputs if out.type.startswith(("tensor(int", "tensor(string", "tensor(bool"))]
        self.result = (scores or labels)[0]
        self.output = "value" if scores else "label"
        if scores:
            self._read_scores(data.iloc[:: max(len(data) // _PROBE_ROWS, 1)], labels[0] if labels else None)

    @cached_property
    def session(self) -> Any:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Parallel work is by rows, in processes.
        options.log_severity_level = 3
        return onnxruntime.InferenceSession(self.content, options, providers=["CPUExecutionProvider"])

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    def __call__(self, rows: pd.DataFrame) -> np.ndarray:
        return self._as_array(self._run(self.result, rows))

    def _read_scores(self, sample: pd.DataFrame, label_output: str | None) -> None:
        """The runtime does not say what the scores are or whose they are, so see what it answers for real rows."""
        answer = self._run(self.result, sample)
        if isinstance(answer, list):
            self.classes = list(answer[0])
        scores = self._as_array(answer)
        if scores.ndim == 2:
            self.n_classes = scores.shape[1]
            proper = (scores >= -1e-6).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-3)
            self.output = "proba" if proper else "logits"
        if label_output is None:
            return
        labels = self._as_array(self._run(label_output, sample)).tolist()
        pairs = set(zip(scores.argmax(axis=1).tolist(), labels, strict=True)) if scores.ndim == 2 else set()
        by_column = dict(pairs)
        if self.classes is None and all(column == label for column, label in pairs):
            by_column = {column: column for column in range(self.n_classes)} if pairs else {}
        classes = self.classes or [by_column.get(column) for column in range(self.n_classes)]
        if None in classes or len(set(classes)) < len(classes) or any(classes[at] != label for at, label in pairs):
            # The scores do not decide the label, or cannot all be named. The label is the model's decision.
            self.result, self.output, self.classes = label_output, "label", None
        else:
            self.classes = classes

    def _as_array(self, answer: Any) -> np.ndarray:
        if isinstance(answer, list):
            return np.array([[row[label] for label in self.classes or ()] for row in answer])
        return answer.ravel() if answer.ndim == 2 and answer.shape[1] == 1 else answer

    def _run(self, output: str, rows: pd.DataFrame) -> Any:
        inputs = self.session.get_inputs()
        if inputs[0].shape[:1] == [1] and len(rows) > 1:  # Exported for one row at a time.
            answers = [self._run(output, rows.iloc[[position]]) for position in range(len(rows))]
            return [answer[0] for answer in answers] if isinstance(answers[0], list) else np.concatenate(answers)
        width = inputs[0].shape[-1]
        rows = select(rows, self.names, width if isinstance(width, int) else None)
        parts = [rows.iloc[:, [position]] for position in range(len(inputs))] if self.names else [rows]
        feed = {tensor.name: _tensor(part, tensor) for tensor, part in zip(inputs, parts, strict=True)}
        return self.session.run([output], feed)[0]


def _tensor(part: pd.DataFrame, declared: Any) -> np.ndarray:
    name = declared.type.removeprefix("tensor(").removesuffix(")")
    dtype = np.dtype(_DTYPES.get(name, name))
    if dtype.kind == "O":
        values = part.astype(object).where(part.notna(), "").astype(str).to_numpy(dtype=object)
    else:
        values = as_matrix(part, {})
        if dtype.kind != "f" and (values != np.round(values)).any():
            raise InputError(f"The model takes whole numbers for {declared.name!r}, but there is a gap or a fraction.")
    return values.astype(dtype).reshape(-1) if len(declared.shape) == 1 else values.astype(dtype)
