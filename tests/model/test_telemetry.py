import os
import subprocess
import sys

from support.service_cases import DEMO_MODEL


def test_onnxruntime_keeps_no_device_id_and_no_events_to_upload(tmp_path):
    environment = os.environ | {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    del environment["ORT_DISABLE_TELEMETRY"]
    script = f"from radscore.model.bundle import open_bundle; open_bundle({str(DEMO_MODEL)!r})"
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert list(tmp_path.iterdir()) == []
