"""`nightfuse methods`."""

from fusion.catalogue import method_class, method_names
from fusion.errors import SettingsError
from fusion.tasks import TASKS
from jobs.output import complain, say


def methods() -> None:
    """List the methods and their settings."""
    for name in method_names():
        try:
            _describe(name)
        except SettingsError as error:  # Another package's broken method hides no others.
            complain(str(error), "warning")


def _describe(name: str) -> None:
    method = method_class(name)
    summary = (method.__doc__ or "").strip().partition("\n")[0]
    say(f"{name}: {summary}")
    if tasks := [task.name for task in TASKS.values() if task.default_method == name]:
        say(f"  The default of {', '.join(tasks)}.")
    for key, field in method.Settings.model_fields.items():
        by_task = "".join(
            f"; {task.default_settings[name][key]} for {task.name}"
            for task in TASKS.values()
            if key in task.default_settings.get(name, {})
        )
        say(f"  {f'{key}={field.default}':<18} {field.description or ''}{by_task}")
