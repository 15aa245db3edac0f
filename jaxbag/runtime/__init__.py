"""The device, compilation, threads and the plan of memory. It knows no statistics."""
