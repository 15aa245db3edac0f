"""What learners, rules and the ensemble share: protocols, status codes and small numerics."""
