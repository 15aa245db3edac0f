"""Arithmetic, linear algebra and random numbers, in the forms that XLA compiles well."""
