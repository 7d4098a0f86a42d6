"""What every other folder builds on. Nothing here knows about HTTP."""
