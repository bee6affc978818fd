"""Finds the public interface by following `__all__`. The reference and the tests of the docstrings both start here."""

import inspect

import elsewise as ew


def modules():
    """The package, and the modules that it exports."""
    return [ew, *(thing for name in ew.__all__ if inspect.ismodule(thing := getattr(ew, name)))]


def names(module):
    """The classes and functions that a module exports, by name."""
    return {name: thing for name in module.__all__ if callable(thing := getattr(module, name))}


def members(owner):
    """The public methods of a class, by name. Those that an exported base class or another library defines are left
    out, since they are described there."""
    exported = [thing for module in modules() for thing in names(module).values()]
    bases = [base for base in owner.__mro__[1:] if base in exported]
    return {
        name: method
        for name, method in inspect.getmembers(owner, inspect.isroutine)
        if not name.startswith("_")
        and (getattr(method, "__module__", None) or "").startswith("elsewise")
        and ":meta private:" not in (method.__doc__ or "")
        and not any(hasattr(base, name) for base in bases)
    }
