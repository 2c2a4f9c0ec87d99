"""How each receiver stands to the model: its antenna phases, its drift, and adaptation to labelled points."""
