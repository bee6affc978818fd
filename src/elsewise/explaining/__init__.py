"""The steps of `Explainer.explain`: chunks of rows, verification, tables, the record, and diagnosis."""
