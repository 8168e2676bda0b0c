"""What a run can mend by itself."""

from enum import StrEnum


class Cure(StrEnum):
    """The column `mended` stores these codes, so they never change."""

    ALIGNED = "aligned"
    OFFSET = "offset"
    PALETTE = "palette"
    FILL = "fill"
    TELEMETRY = "telemetry"
    CHANNELS = "channels"
    LETTERING = "lettering"
    LEVEL = "level"
    FRAME_RATE = "frame-rate"
