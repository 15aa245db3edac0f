"""The scikit-learn shell around the engine: validation, labels and messages."""
