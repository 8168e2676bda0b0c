"""Which palette a thermal picture is read by, and what to tell a user who named none."""

from fusion.sources.palettes import WHITE_HOT, Palette, choose_palette, recognise_palette
from fusion.sources.source import Source


def palette_for(role: str, name: str | None, picture: Source) -> tuple[Palette, tuple[str, ...]]:
    """Unasked, only a palette is undone whose luminance would show hot things as cold."""
    if name:
        return choose_palette(name, picture), ()
    as_it_is = Palette(WHITE_HOT)
    found = recognise_palette(picture) if role == "infrared" else as_it_is
    if found == as_it_is:
        return as_it_is, ()
    if found is None:
        remark = "it is in colour, in no known palette, and its luminance was taken for heat"
        return as_it_is, (f"{remark}: say --palette {role}=NAME, or {WHITE_HOT} if that is right",)
    remark, option = f"it is in the {found.name} palette", f"--palette {role}={found.name}"
    if found.brightens_with_heat:
        return as_it_is, (f"{remark}, and its luminance was taken for heat: {option} is exact",)
    return found, (f"{remark}, and was turned back into heat: {option} confirms that",)
