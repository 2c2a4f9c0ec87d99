"""An installer's work at the site: enrolling transmitters and recording points. The terminal and the page share it."""

from edge.survey.attempt import Attempt, Progress
from edge.survey.enrol import enrol, unenrol
from edge.survey.planning import Kind, latest_survey, open_survey, write_grid
from edge.survey.surveyor import Surveyor

__all__ = ["Attempt", "Kind", "Progress", "Surveyor", "enrol", "latest_survey", "open_survey", "unenrol", "write_grid"]
