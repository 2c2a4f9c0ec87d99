"""A site's files: its settings, surveys and recordings, as people and the product save them."""

from edge.site.names import topic_name
from edge.site.points import PointRow, points_csv, read_markers, read_points, read_truth
from edge.site.recording import Recording, is_recording, load_recording
from edge.site.route import Route, Tap, read_route, route_csv
from edge.site.settings import Anchor, Device, Receiver, Site, Storey, Zone, edit_site, load_site, site_toml
from edge.site.survey import Point, Survey, SurveyNotes, list_rounds, load_survey, read_notes, write_notes
from edge.site.tables import read_table

__all__ = [
    "Anchor",
    "Device",
    "Point",
    "PointRow",
    "Receiver",
    "Recording",
    "Route",
    "Site",
    "Storey",
    "Survey",
    "SurveyNotes",
    "Tap",
    "Zone",
    "edit_site",
    "is_recording",
    "list_rounds",
    "load_recording",
    "load_site",
    "load_survey",
    "points_csv",
    "read_markers",
    "read_notes",
    "read_points",
    "read_route",
    "read_table",
    "read_truth",
    "route_csv",
    "site_toml",
    "topic_name",
    "write_notes",
]
