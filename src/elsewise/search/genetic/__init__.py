"""The genetic search: survey the model once, sweep each row, breed, and polish the winner."""
