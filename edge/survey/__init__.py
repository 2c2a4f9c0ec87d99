"""An installer's work at the site: enrolling transmitters and recording surveys. The terminal and the page share it."""

from edge.survey.attempt import Attempt, Progress
from edge.survey.enrol import enrol, unenrol
from edge.survey.planning import Kind, latest_survey, open_survey, write_grid
from edge.survey.stroller import Stroller
from edge.survey.surveyor import Surveyor
from edge.survey.walking import open_stroll

__all__ = [
    "Attempt",
    "Kind",
    "Progress",
    "Stroller",
    "Surveyor",
    "enrol",
    "latest_survey",
    "open_stroll",
    "open_survey",
    "unenrol",
    "write_grid",
]
