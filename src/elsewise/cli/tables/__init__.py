"""Reading tables from users' files."""
