"""The cheapest answer with a proof, by an integer program over the structure of the model's compiled copy."""
