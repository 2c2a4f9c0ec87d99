"""The acceptance test: how well the installed model does where the truth is known. See docs/acceptance.md."""
