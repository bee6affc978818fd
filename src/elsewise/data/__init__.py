"""The user's table: its columns, their codes and meanings, and the shape that its rows make."""
