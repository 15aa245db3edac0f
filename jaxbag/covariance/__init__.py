"""Class means and covariances, of one sample and of many resamples at once."""
