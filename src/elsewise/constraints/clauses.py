from elsewise.constraints.entries import name_of

__all__ = ["name_of"]
