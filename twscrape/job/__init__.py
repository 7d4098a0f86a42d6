"""What a resumable crawl and a shared one have in common: units of work, their format, and checkpoints."""
