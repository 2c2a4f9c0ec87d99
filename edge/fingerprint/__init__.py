"""From frames to fingerprints: the one path that training, offline location and the daemon share."""
