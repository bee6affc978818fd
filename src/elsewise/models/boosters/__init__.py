"""The boosters' own model objects, which follow none of scikit-learn's conventions."""
