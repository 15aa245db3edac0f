"""What every layer speaks of: samples, statuses, and the protocols of learners and rules."""
