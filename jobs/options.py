"""Arguments and flags that several subcommands share."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, Option

from fusion.errors import SettingsError
from fusion.tasks import DEFAULT_TASK, TASKS

Input = Annotated[str | None, Argument(metavar="INPUT", help="The archive: a folder or a URL.")]
Output = Annotated[str | None, Argument(metavar="OUTPUT", help="Where results go.")]
Config = Annotated[
    str | None, Option("--config", metavar="FILE", help="TOML with any of these; flags win.")
]
Task = Annotated[
    str | None,
    Option("--task", metavar="NAME", help=f"{', '.join(TASKS)}. [default: {DEFAULT_TASK}]"),
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting. May repeat.")
]
Sources = Annotated[
    list[str] | None,
    Option("--source", metavar="ROLE=PATTERN", help="Such as infrared=ir/{scene}.png."),
]
Manifest = Annotated[
    str | None,
    Option("--manifest", metavar="FILE", help="CSV or Parquet: scene, and a column per role."),
]
Ranges = Annotated[
    list[str] | None,
    Option("--range", metavar="ROLE=LOW:HIGH", help="The values that are black and white."),
]
Bands = Annotated[
    list[str] | None,
    Option("--bands", metavar="[ROLE=]LIST", help="Numbers or names, in order: B4,B3,B2."),
]
Nodata = Annotated[
    list[str] | None,
    Option("--nodata", metavar="[ROLE=]VALUE", help="The value of pixels without data."),
]
Register = Annotated[
    str | None,
    Option(
        "--register", metavar="HOW", help="shift or affine to find it; or DX,DY; or A,B,C,D,E,F."
    ),
]
TimeTolerance = Annotated[
    float | None,
    Option("--time-tolerance", metavar="SECONDS", help="Pair time-stamped files this far apart."),
]
Cameras = Annotated[
    list[str] | None,
    Option("--camera", metavar="PATTERN", help="Which scenes are one camera's: '{camera}/*'."),
]
Tile = Annotated[
    int | None,
    Option("--tile", metavar="PIXELS", min=16, help="Changes memory and parallelism only."),
]
VideoQp = Annotated[
    int | None,
    Option(
        "--video-qp", metavar="N", min=0, max=51, help="18 gives small clips. [default: 0, exact]"
    ),
]
Metrics = Annotated[
    str | None, Option("--metrics", metavar="LIST", help="Names, default, all or none.")
]
Only = Annotated[
    list[str] | None, Option("--only", metavar="GLOB", help="Only scenes with such a name.")
]
Limit = Annotated[int | None, Option("--limit", metavar="N", help="Only the first N scenes.")]
Workers = Annotated[
    int | None, Option("--workers", metavar="N", help="[default: what the cluster has]")
]
GpusPerWorker = Annotated[
    float | None, Option("--gpus-per-worker", metavar="N", help="May be a fraction.")
]
Wait = Annotated[
    float | None,
    Option("--wait", metavar="SECONDS", help="How long an autoscaler may take. [default: 60]"),
]
Timeout = Annotated[
    float | None,
    Option("--timeout", metavar="SECONDS", help="For one scene or tile. [default: 1800]"),
]
Lease = Annotated[
    float | None,
    Option("--lease", metavar="SECONDS", help="How long a dead run blocks OUTPUT. [default: 60]"),
]
Prune = Annotated[bool, Option("--prune", help="Delete results whose sources are gone.")]
DryRun = Annotated[bool, Option("--dry-run", help="Show the plan, and do nothing.")]
Force = Annotated[bool, Option("--force", help="Redo current results too.")]
MaxFailures = Annotated[
    int | None,
    Option("--max-failures", metavar="N", help="Failed scenes that still exit 0. [default: 0]"),
]


def as_config_keys(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A subcommand's arguments, as a config file would have them."""
    flags = {key: value for key, value in arguments.items() if value is not False}
    flags.pop("config", None)
    flags["set"] = parse_settings(flags.pop("settings", None))
    flags["range"] = parse_ranges(flags.pop("ranges", None))
    for key in ("bands", "nodata"):
        assignments = (entry.rpartition("=") for entry in flags.get(key) or [])
        flags[key] = {role.strip(): value for role, _, value in assignments}
    return flags


def parse_settings(assignments: list[str] | None, flag: str = "--set") -> dict[str, str]:
    settings = {}
    for assignment in assignments or []:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"{flag} {assignment}: expected a name, '=' and a value")
        settings[key.strip().replace("-", "_")] = value.strip()
    return settings


def parse_ranges(assignments: list[str] | None) -> dict[str, tuple[float, float]]:
    ranges = {}
    for role, bounds in parse_settings(assignments, "--range").items():
        try:
            low, high = map(float, bounds.replace(",", ":").split(":"))
        except ValueError:
            raise SettingsError(f"--range {role}={bounds}: expected ROLE=LOW:HIGH") from None
        ranges[role] = low, high
    return ranges
