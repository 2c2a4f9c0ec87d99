"""Learning from people on the move: strolls and days get their labels, and the map is fitted anew. No torch."""
