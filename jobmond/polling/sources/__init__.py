"""Where answers come from: a live scheduler, saved output, a recording, or the demo."""
