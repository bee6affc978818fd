"""What may change: the user's constraints, compiled against the data, and the repair of candidates."""
