"""The former home of `inputs`, until `change` imports from there."""

from elsewise.metrics.inputs import DoesNotApply
from elsewise.metrics.inputs import MetricInputs as Audit

__all__ = ["Audit", "DoesNotApply"]
