"""How many answers a retrained model would still accept. The command measures that unasked, if it costs little."""

from typing import Any

from elsewise.cli import terminal
from elsewise.explaining.explainer import Explainer, engine_of
from elsewise.explaining.result import Result
from elsewise.methods.durable.refits import METRIC_REFITS, is_cheap

_MOST_SECONDS = 10  # for all the refits together


def measured(result: Result, explainer: Explainer) -> dict[str, Any]:
    """The record's entry `survival`, unless the method has given the rate, or the model cannot be refitted."""
    is_wanted = not result.summary.empty and "survival" not in result.details
    if not is_wanted or not is_cheap(engine_of(explainer).reference, _MOST_SECONDS):
        return {}
    terminal.say(f"Retraining the model {METRIC_REFITS} times, to see how many answers would last")
    scores = explainer.evaluate(result, ["survival"], permutations=0).scores
    if "survival" not in scores:
        return {}
    return {"survival": {"share": float(scores["survival"].mean()), "answers": len(scores), "models": METRIC_REFITS}}
