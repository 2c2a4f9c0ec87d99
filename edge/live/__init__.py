"""The daemon behind `edge run`: a source of frames, the locator, and the places that its events go to."""
