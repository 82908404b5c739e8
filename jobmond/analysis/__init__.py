"""Works out the figures, usage and verdicts of a poll. Nothing here does input or output."""
