"""Laws: what the data's rows obey and chance would not, such as "every wife is married".

`learning` finds them with `orderings`, `sums` and `levels`, all under the one test in `law`, and among the
rows that `repeats` leaves.
`checking` applies them to candidates, through the compiled loops of `kernels`.
"""

from elsewise.constraints.laws.checking import Laws, RowLaws
from elsewise.constraints.laws.learning import learn_laws

__all__ = ["Laws", "RowLaws", "learn_laws"]
