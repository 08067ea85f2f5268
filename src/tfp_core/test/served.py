"""`tfp serve` on a free loopback port, in the test's own process."""

from contextlib import closing, contextmanager

from tfp_core.runtimes import make_runtime
from tfp_core.serving.server import InferenceServer


@contextmanager
def serving(checkpoint, runtime=None, port=0):
    runtime = runtime or make_runtime(checkpoint, "torch")
    with closing(InferenceServer(checkpoint, runtime, "127.0.0.1", port)) as server:
        yield server
