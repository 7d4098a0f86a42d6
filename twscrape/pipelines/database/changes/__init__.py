"""What each run found new, changed and gone in a table."""
