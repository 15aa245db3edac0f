"""What users save: study files, and the CSV files that they name."""
