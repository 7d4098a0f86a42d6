"""The asv suite, and the comparison with other engines."""
