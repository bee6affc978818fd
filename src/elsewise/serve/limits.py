"""What one request may ask of the server. Each limit is well above what a person or a form needs."""

BODY_BYTES = 2_000_000
ROWS_TO_PREDICT = 1_000
ROWS_TO_EXPLAIN = 100
ANSWERS = 20  # per row
RULES = 50  # in one request, since compiling them does not watch the clock
FEATURES = 50  # whose turning points one request may ask for
SECONDS = 30.0  # from a request's arrival, so its wait counts too
WAITING = 32  # in each queue, beyond the requests that are being served
