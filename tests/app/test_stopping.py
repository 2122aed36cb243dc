import sys

from tests.support.sidecar import Sidecar

# As when the local judge is still loading, a thread is inside C++ code at the moment when the service has stopped.
BUSY_IN_NATIVE_CODE = """
import threading
import numpy, onnxruntime
from onnxruntime.datasets import get_example
from sidecar.app.service import Service
from sidecar.cli import main

session, run = onnxruntime.InferenceSession(get_example("sigmoid.onnx")), Service.run

def work():
    while True:
        session.run(None, {"x": numpy.zeros((3, 4, 5), "float32")})

async def run_and_leave_a_thread(service):
    await run(service)
    threading.Thread(target=work, daemon=True).start()

Service.run = run_and_leave_a_thread
main()
"""


class Loading(Sidecar):
    def command(self):
        return [sys.executable, "-c", BUSY_IN_NATIVE_CODE, *super().command()[3:]]


def test_sigterm_ends_cleanly_while_a_model_loads(started, tmp_path, llm):
    sidecar = started(Loading(tmp_path, {"judge": llm.judge})).ready()
    assert sidecar.stop() == 0, sidecar.log()
