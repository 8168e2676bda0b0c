"""A worker for `fan_out` that misbehaves on request."""

import os
import signal


class Fragile:
    def do(self, item):
        if item == "segfault":
            os.kill(os.getpid(), signal.SIGSEGV)
        return os.environ["CUDA_VISIBLE_DEVICES"] if item == "gpus" else item.upper()

    def give_up(self, item, error):
        return str(error)
