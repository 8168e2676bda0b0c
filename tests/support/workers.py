"""Work for a cluster that misbehaves on request."""

import os
import signal
import time


def misbehave(item):
    if item == "segfault":
        os.kill(os.getpid(), signal.SIGSEGV)
    if item == "kill the Ray worker":
        os.kill(os.getppid(), signal.SIGKILL)
    if item == "hang":
        time.sleep(3600)
    if item == "nap":
        time.sleep(0.05)
    if item == "pid":
        return os.getpid()
    return os.environ["CUDA_VISIBLE_DEVICES"] if item == "gpus" else item.upper()


def place(_):
    return os.environ["CUDA_VISIBLE_DEVICES"], os.getpid()
