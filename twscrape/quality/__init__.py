"""Whether a run went as runs usually do: what is expected of it, and the history of earlier ones."""
