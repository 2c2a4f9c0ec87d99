"""An installer's work at the site: enrolling transmitters and recording points. The terminal and the page share it."""

from edge.survey.enrol import enrol, unenrol
from edge.survey.planning import Kind, latest_survey, open_survey, write_grid
from edge.survey.surveyor import Surveyor
from edge.survey.take import Progress, Take

__all__ = ["Kind", "Progress", "Surveyor", "Take", "enrol", "latest_survey", "open_survey", "unenrol", "write_grid"]
