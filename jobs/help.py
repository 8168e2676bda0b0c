"""A subcommand's help: the common options in groups, and all of them under `--help-all`."""

from typing import Any

from typer.core import TyperCommand

_MOST_SHOWN = 20

# Each group's common options, then its rare ones. An option that is not here is rare.
_GROUPS = {
    "What to work on": (
        "task source pattern validation exclude only limit since until area",
        "manifest assets max-cloud time-tolerance demo",
    ),
    "How to do it": (
        "method recipe learner search set camera register",
        "calibration refresh-cameras mark-warm",
    ),
    "Reading sources": (
        "",
        "range bands nodata palette mask units clouds dem dem-heights clock-offset video-steady",
    ),
    "The results": (
        "output label",
        "format metrics video-qp video-size video-fps",
    ),
    "The run": (
        "config dry-run force prune strict stop-after workers",
        "prune-anyway adopt max-failures gpus-per-worker executor tile wait timeout lease callback",
    ),
    "Other options": ("", ""),
}
_COMMON = {f"--{name}" for common, _ in _GROUPS.values() for name in common.split()}
_GROUP_OF = {
    f"--{name}": group for group, names in _GROUPS.items() for name in " ".join(names).split()
}
_ALL = "--help-all"


class GroupedHelp(TyperCommand):
    def get_help_option_names(self, ctx: Any) -> list[str]:
        return ["--help", _ALL]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.meta[_ALL] = _ALL in args
        return super().parse_args(ctx, args)

    def format_options(self, ctx: Any, formatter: Any) -> None:
        shows_all = ctx.meta.get(_ALL) or len(self.params) <= _MOST_SHOWN
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", *_GROUPS)}
        for parameter in self.params:
            flag, record = parameter.opts[0], parameter.get_help_record(ctx)
            if parameter.param_type_name == "argument":
                sections["Arguments"].append(record)
            elif shows_all or flag in _COMMON:
                sections[_GROUP_OF.get(flag, "Other options")].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
        if hidden := len(self.params) - sum(map(len, sections.values())):
            formatter.write(f"\n{_ALL} shows {hidden} more options.")
