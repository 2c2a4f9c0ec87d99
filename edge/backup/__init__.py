"""A whole site as one zip archive, and its way back onto an empty box."""
