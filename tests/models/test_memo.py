import numpy as np

from elsewise.models.budget import OutputMemo


def test_the_model_is_called_only_for_something_new():
    calls, memo, codes = [], OutputMemo(), np.array([[1.0, 2], [3, 4], [np.nan, 5], [-1, 0]])

    def ask(rows):
        calls.append(len(rows))
        total = np.nansum(rows, axis=1, keepdims=True)
        return np.where(total < 0, np.nan, total)

    memo.outputs(codes[:3], ask)[:] = 0  # a caller may write to what it gets
    assert memo.outputs(codes[[2, 0]], ask).tolist() == [[5], [3]]
    assert calls == [3]
    for _ in range(2):  # a failure may pass, so it is not remembered
        assert np.isnan(memo.outputs(codes[[0, 3]], ask)[1, 0])
    assert calls == [3, 2, 2]
