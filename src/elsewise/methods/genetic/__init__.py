"""The genetic search: profile the model once, trace each row's ICE curves, breed, and polish the winner."""
