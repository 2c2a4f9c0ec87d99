"""`make demo`: the whole chain through the real commands, with no hardware and no broker installed."""
