"""The model and data behind a fresh result, which its report measures against."""

from dataclasses import dataclass

from elsewise.constraints.spec import Constraints
from elsewise.core.targets import Target
from elsewise.reference import Reference


@dataclass(frozen=True)
class Origin:
    """What a fresh result was made from. A loaded or unpickled one has none."""

    reference: Reference
    target: Target
    constraints: Constraints
