"""What results add up to: rates, metrics against labels, and the report."""
