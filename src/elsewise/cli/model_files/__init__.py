"""Loading users' models from files and modules."""
