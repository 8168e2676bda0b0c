"""Which palette a thermal picture is read by."""

from fusion.sources.palettes import WHITE_HOT, Palette, choose_palette, recognise_palette
from fusion.sources.source import Source


def palette_for(role: str, name: str | None, picture: Source) -> tuple[Palette, tuple[str, ...]]:
    """With a warning for colours that follow none."""
    if name:
        return choose_palette(name, picture), ()
    if found := recognise_palette(picture) if role == "infrared" else Palette(WHITE_HOT):
        return found, ()
    remark = "it is in colour, in no known palette, and its luminance was taken for heat"
    advice = f"say --palette {role}=NAME, or {WHITE_HOT} if that is right"
    return Palette(WHITE_HOT), (f"{remark}: {advice}",)
