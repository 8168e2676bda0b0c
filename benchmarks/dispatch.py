"""What a block costs the driver, which bounds a cluster's size: `python -m benchmarks.dispatch`.

Each block holds one item that takes no time.
"""

import time

from pipelines.cluster.nodes import NodeCheck
from pipelines.cluster.ray_data import RayCluster
from pipelines.cluster.session import Resources, ray_session

_BLOCKS = 1000


def driver_seconds(blocks: int) -> float:
    started = time.process_time()
    with RayCluster(Resources(), NodeCheck()) as cluster:
        results = sorted(cluster.map(abs, range(blocks), unit="blocks"))
    assert results == [[number] for number in range(blocks)]
    return time.process_time() - started


def main() -> None:
    with ray_session():
        driver_seconds(10)  # Imports Ray Data and starts the workers.
        milliseconds = 1000 * driver_seconds(_BLOCKS) / _BLOCKS
    print(f"the driver's processor time for each block: {milliseconds:.1f} ms")


if __name__ == "__main__":
    main()
