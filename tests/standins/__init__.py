"""Stand-ins for the receivers: their tools, their radio, and a real ssh server in front of both."""
