"""The explainer and its steps: chunks of rows, verification, tabulation and diagnosis."""
