"""Each public class, method and function has a NumPy-style docstring. `test_docs.py` runs the examples."""

import inspect
import re

import pytest

from docs._public import members, modules, names

PUBLIC = {f"{module.__name__}.{name}": thing for module in modules() for name, thing in names(module).items()}
PUBLIC |= {
    f"{owner}.{name}": method
    for owner, thing in PUBLIC.items()
    if inspect.isclass(thing)
    for name, method in members(thing).items()
}


def faults(thing):
    summary, *parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.cleandoc(thing.__doc__ or ""), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    if not summary.strip():
        yield "no summary"
    try:
        signature = inspect.signature(thing)
    except ValueError:  # an exception that takes what its built-in base takes
        signature = inspect.Signature()
    wanted = {name for name in signature.parameters if name != "self" and not name.startswith("_")}
    # A class that users receive, and do not build, describes its fields as attributes.
    given, kept = described(sections.get("Parameters", "")), described(sections.get("Attributes", ""))
    if missing := wanted - given - kept:
        yield f"not described: {', '.join(sorted(missing))}"
    if stale := given - wanted:
        yield f"not parameters: {', '.join(sorted(stale))}"
    if not inspect.isclass(thing) and signature.return_annotation not in (None, "None") and "Returns" not in sections:
        yield "no Returns"
    if ">>> " not in sections.get("Examples", ""):
        yield "no Examples"


def described(section):
    """The names that head an entry with some text under it. One entry may serve several, as in `low, high : float`."""
    return {
        name for head in re.findall(r"^(\S.*)\n +\S", section, re.M) for name in re.findall(r"\w+", head.split(":")[0])
    }


@pytest.mark.parametrize("name", PUBLIC)
def test_docstring_is_whole(name):
    assert not (found := list(faults(PUBLIC[name]))), "; ".join(found)


def test_a_gap_is_seen():
    def scale(values, low, high, *, clip=False) -> list:
        """Scale.

        Parameters
        ----------
        values : list
        low, high : float
            The ends.
        round : bool
            Gone.
        """

    assert list(faults(scale)) == ["not described: clip, values", "not parameters: round", "no Returns", "no Examples"]
