"""Who was where: the visits that positions add up to, the events that wait for the broker, and the history."""
