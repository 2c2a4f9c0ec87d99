"""`edge doctor`: follows the chain from the receivers to the broker, and says which link is broken."""

from edge.doctor.chain import examine
from edge.doctor.check import Check, Report

__all__ = ["Check", "Report", "examine"]
