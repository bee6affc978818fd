"""Recourse under imperfect causal knowledge: equations learnt along a given graph, and the search for an action."""
