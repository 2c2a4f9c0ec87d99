"""From heat maps to positions and zones."""
