"""`runs/nightfuse.prom`: the last run's counts, in the text format that Prometheus reads."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily

from fusion.quality.health import Doubt
from pipelines.errors import ForeignFileError, MissingError, StorageError
from pipelines.output.runs.summary import RunSummary, Tally
from pipelines.report.findings.past import is_concluded
from pipelines.storage import Store

COUNTS_KEY = "runs/nightfuse.prom"
_OPENING = b"# HELP nightfuse_run_success "


def write_counts(output: Store, run: RunSummary) -> None:
    """One file for all runs, since a collector that met two would refuse their equal series."""
    with suppress(MissingError):
        if not output.read(COUNTS_KEY).startswith(_OPENING):
            raise ForeignFileError(f"{output.locate(COUNTS_KEY)} is not ours: move it away")
    counts = generate_latest(_Counts(run))
    try:
        output.publish(COUNTS_KEY, counts)
    except StorageError:
        output.delete(COUNTS_KEY)  # Yesterday's success must not stay, and its room may be enough.
        output.publish(COUNTS_KEY, counts)


@dataclass(frozen=True)
class _Counts:
    run: RunSummary

    def collect(self) -> Iterator[GaugeMetricFamily]:
        run, gauge = self.run, self._gauge
        yield gauge("run_success", "1 if the run's exit code was 0.", run.status == "ok")
        yield gauge("run_completed", "1 if it came to its end.", is_concluded(run))
        yield gauge("run_start_timestamp_seconds", "When it began.", _seconds(run.started_at))
        yield gauge("run_duration_seconds", "How long it took.", sum(run.seconds.values()))
        if is_concluded(run):  # Any other has not counted, and a zero would end an alert.
            yield from self._of_the_archive()
            yield from self._of_cameras()

    def _of_the_archive(self) -> Iterator[GaugeMetricFamily]:
        run, gauge = self.run, self._gauge
        fused = sum(counts.fused for counts in run.by_camera.values())
        doubts = dict.fromkeys(map(str, Doubt), 0) | run.doubts
        yield gauge("scenes", "Scenes that the run looked at.", run.scenes)
        yield gauge("fused_scenes", "Scenes that it fused or scored.", fused)
        yield gauge("failed_scenes", "Scenes that fail, of earlier nights too.", run.failed_scenes)
        yield gauge("doubtful_results", "Results with doubts, of earlier nights too.", run.doubtful)
        yield gauge("doubts", "Those results, by doubt.", doubts, "doubt")
        yield gauge("unpaired_files", "Images that are in no scene.", len(run.unpaired))
        yield gauge(
            "unsupported_files", "Files of a format that is not read.", len(run.unsupported)
        )
        yield gauge("skipped_entries", "What could not be looked at.", len(run.skipped))
        yield gauge("left_results", "Stale results that it had no time for.", run.left)
        yield gauge("left_seconds", "About how long those will take.", run.left_seconds)
        yield gauge("events", "Events, of earlier nights too.", run.events)
        yield gauge("new_events", "Those that the run found.", run.new_events)
        yield gauge("silent_cameras", "Cameras that are overdue.", len(run.silent))

    def _of_cameras(self) -> Iterator[GaugeMetricFamily]:
        run = self.run
        names = sorted({*run.deliveries, *run.by_camera, *run.partnerless})
        counts = {name: run.by_camera.get(name, Tally()) for name in names}
        series: dict[tuple[str, str], Mapping[str, float]] = {
            ("delivered_scenes", "New scenes in the run."): {
                name: delivery.scenes for name, delivery in run.deliveries.items()
            },
            ("fused_scenes", "Scenes fused or scored."): {n: counts[n].fused for n in names},
            ("doubtful_scenes", "Those with doubts."): {n: counts[n].doubtful for n in names},
            ("failed_scenes", "Scenes that fail."): {n: counts[n].failed for n in names},
            ("new_events", "Events that the run found."): {
                name: run.events_by_camera.get(name, 0) for name in names
            },
            ("partnerless_files", "New files without a partner."): {
                name: run.partnerless.get(name, 0) for name in names
            },
            ("silent", "1 if it is overdue."): {name: name in run.silent for name in names},
            ("last_delivery_timestamp_seconds", "When it last brought a scene."): {
                name: _seconds(delivery.last_at) for name, delivery in run.deliveries.items()
            },
        }
        for (name, meaning), values in series.items():
            yield self._gauge(f"camera_{name}", meaning, values, "camera")

    def _gauge(
        self, name: str, meaning: str, values: float | Mapping[str, float], *by: str
    ) -> GaugeMetricFamily:
        family = GaugeMetricFamily(f"nightfuse_{name}", meaning, labels=["output", *by])
        for key, value in values.items() if isinstance(values, Mapping) else [("", values)]:
            family.add_metric([self.run.output, key][: 1 + len(by)], value)
        return family


def _seconds(moment: str) -> float:
    return datetime.fromisoformat(moment).timestamp()
