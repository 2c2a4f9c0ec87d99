"""The page that `edge run` serves: the live map, surveys, enrolment and the floor. See docs/web.md."""
