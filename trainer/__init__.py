"""The workstation: scans, training, evaluation and the simulator."""
