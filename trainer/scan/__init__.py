"""Laser scans: reading, registration and what lies in each link's Fresnel zone. See docs/scans.md."""

from trainer.scan.fresnel import Scan, Zones, first_zone
from trainer.scan.loading import find_scan, load_scan
from trainer.scan.reading import CloudSummary, describe_cloud, read_cloud

__all__ = ["CloudSummary", "Scan", "Zones", "describe_cloud", "find_scan", "first_zone", "load_scan", "read_cloud"]
