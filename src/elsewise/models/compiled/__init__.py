"""A copy of a model, read from its fitted structure, that scores codes without frames or pipelines."""

from elsewise.models.compiled.checking import check_every_leaf, compile_model
from elsewise.models.compiled.model import CompiledModel, IncrementalScorer
from elsewise.models.compiled.structure import NotCompiled

__all__ = ["CompiledModel", "IncrementalScorer", "NotCompiled", "check_every_leaf", "compile_model"]
