"""What a result holds: its tables, the record of its run, and how they are stored."""
