import time

import pytest

from pipelines.cluster import ThreadCluster, require_wanted


def test_long_work_is_given_up_once_the_run_has_ended():
    finished = []

    def work(item):
        if item == "bad":
            raise KeyboardInterrupt
        for _ in range(2000):
            require_wanted()
            time.sleep(0.01)
        finished.append(item)

    with pytest.raises(KeyboardInterrupt):
        list(ThreadCluster(workers=2).map(work, ["long", "bad"], unit="items"))
    assert finished == []
    require_wanted()
