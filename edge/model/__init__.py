"""The model on the edge box: bundles, their runtimes, and the state folder that keeps them."""
