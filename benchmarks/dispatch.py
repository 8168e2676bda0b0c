"""What a block costs the driver, which bounds a cluster's size: `python -m benchmarks.dispatch`.

Each block holds one item that takes no time.
"""

import time

from pipelines.cluster.nodes import NodeCheck, product_version
from pipelines.cluster.ray_data import Calls, fan_out
from pipelines.cluster.session import Demand, ray_session

_BLOCKS = 1000


def driver_seconds(blocks: int) -> float:
    calls = Calls[int, int](abs, lambda item, error: -1)
    check, started = NodeCheck(product_version(), ()), time.process_time()
    results = sorted(fan_out(calls, range(blocks), lambda _: 60, Demand(), check))
    assert results == [[number] for number in range(blocks)]
    return time.process_time() - started


def main() -> None:
    with ray_session():
        driver_seconds(10)  # Imports Ray Data and starts the workers.
        milliseconds = 1000 * driver_seconds(_BLOCKS) / _BLOCKS
    print(f"the driver's processor time for each block: {milliseconds:.1f} ms")


if __name__ == "__main__":
    main()
