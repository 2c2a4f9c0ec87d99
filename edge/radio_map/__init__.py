"""What each receiver is expected to hear from each cell: the arrays, and their fit, which needs only numpy."""
