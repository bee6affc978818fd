"""The parts of domnich2024.py, yucel2024.py and leaderboard.py."""
