"""Holding a search back, so that a test can kill it half way however fast it runs."""

import threading

import ray.tune


class Stall(ray.tune.Callback):
    ended = 0

    def on_trial_complete(self, iteration, trials, trial, **info):
        self.ended += 1
        if self.ended == 4:
            threading.Event().wait()
