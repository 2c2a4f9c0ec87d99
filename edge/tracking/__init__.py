"""From heat maps to positions, zones and receiver health."""
