"""What trials produce: metrics, records, their totals, intervals and rows."""
