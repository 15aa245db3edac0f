"""Monte Carlo studies: a design, methods and a grid in, errors with their uncertainty out."""
