"""The default recipe: a radio map, and meta-learned corrections to it. See docs/method.md."""
