"""The `paper` recipe: EnvCoLoc as published. See docs/paper.md."""
