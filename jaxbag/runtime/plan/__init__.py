"""The planner: shapes, tiles and blocks for a given device. It computes nothing."""
