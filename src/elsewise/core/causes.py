"""Why a row has no answer: the values of `status.cause`."""

IMPOSSIBLE = "impossible"  # proved under the limits that the user stated, whatever the data's range or precision
DATA_LIMITS = "data_limits"  # proved only within limits inferred from the data
SEARCH = "search"  # none was found, though one may exist
STOPPED = "stopped"  # a time limit, a signal or an error ended the call before this row
MODEL = "model"  # the model fails on this row
CAUSES = (IMPOSSIBLE, DATA_LIMITS, SEARCH, STOPPED, MODEL)
