"""The model on the edge box: bundles, their runtimes, adaptation, and the state folder that keeps them."""
