"""Resampling, fitting and combining in batches, for any learner and any rule."""
