"""Fusing clips. The leading one gives the colour and sets the times; all frames share a survey."""

from fusion.scene.survey import Survey
from pipelines.scenes.clips.footage import Footage
from pipelines.scenes.clips.rendering import ClipRendering
from pipelines.scenes.interface import Rendering, Request


class Clips(Footage):
    def rendering(self, request: Request, survey: Survey | None = None) -> Rendering:
        return ClipRendering(self, request, survey)
