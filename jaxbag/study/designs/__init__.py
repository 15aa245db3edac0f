"""Where each repetition's data comes from: one design a file."""
