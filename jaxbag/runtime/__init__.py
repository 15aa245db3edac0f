"""The device, compilation, threads and the plan of memory."""
