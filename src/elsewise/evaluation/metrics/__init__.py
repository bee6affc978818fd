"""The scores of counterfactuals. `catalogue` lists them."""
