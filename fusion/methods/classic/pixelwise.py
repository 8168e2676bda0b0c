"""The two baselines that every other method should be shown beside."""

from fusion.method import Method, Plane, Window


class Average(Method):
    """The mean of the sources at each pixel."""

    def fuse(self, window: Window, context: None) -> Plane:
        return window.planes.mean(axis=0)


class Maximum(Method):
    """The brightest source at each pixel."""

    def fuse(self, window: Window, context: None) -> Plane:
        return window.planes.max(axis=0)
