"""From the receivers to the locator: `edge capture`, and the client that reads it."""
