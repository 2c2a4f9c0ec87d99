"""Turns a trained model into a bundle for the edge box."""
