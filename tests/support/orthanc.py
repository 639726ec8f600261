"""A real Orthanc on loopback, driven through its REST API."""

import io
import json
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
from pydicom import dcmread

DICOMWEB = "/usr/share/orthanc/plugins/libOrthancDicomWeb.so"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def tls_settings(keys):
    return {
        "DicomTlsEnabled": True,
        "DicomTlsCertificate": keys["certificate"],
        "DicomTlsPrivateKey": keys["key"],
        "DicomTlsTrustedCertificates": keys["trusted"],
    }


class Orthanc:
    def __init__(self, executable, folder, settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.port, self.http_port = free_port(), free_port()
        self.address = f"ORTHANC@127.0.0.1:{self.port}"
        self.url = f"http://127.0.0.1:{self.http_port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False)
        defaults = {
            "StorageDirectory": str(folder / "storage"),
            "DicomAet": "ORTHANC",
            "DicomPort": self.port,
            "HttpPort": self.http_port,
            "RemoteAccessAllowed": False,
            "AuthenticationEnabled": False,
            "DicomAlwaysAllowFind": True,
            "DicomAlwaysAllowGet": True,
            "DicomAlwaysAllowMove": True,
            "UnknownSopClassAccepted": True,
            "DicomModalitiesInDatabase": True,
            "Plugins": [DICOMWEB] if Path(DICOMWEB).exists() else [],
        }
        (folder / "orthanc.json").write_text(json.dumps(defaults | settings))
        self._command = [executable, f"--logfile={folder / 'orthanc.log'}", folder / "orthanc.json"]
        self._process = None

    def start(self):
        self._process = subprocess.Popen(self._command)
        for _ in range(1200):
            assert self._process.poll() is None, "Orthanc stopped: see its orthanc.log"
            try:
                return self.get("/system")
            except httpx.TransportError:
                time.sleep(0.05)
        raise TimeoutError("Orthanc did not start")

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def get(self, path):
        return self.http.get(path).raise_for_status().json()

    def post(self, path, body):
        return self.http.post(path, json=body).raise_for_status().json()

    def upload(self, items):
        """Takes files or data sets, and gives Orthanc's ID of each."""
        return [
            self.http.post("/instances", content=_bytes(item)).raise_for_status().json()["ID"]
            for item in items
        ]

    def knows(self, peer, **settings):
        modality = {"AET": peer.ae_title, "Host": peer.host, "Port": peer.port} | settings
        self.http.put("/modalities/radscore", json=modality).raise_for_status()

    def send(self, ids):
        """By C-STORE, to the peer that it knows."""
        return self.post("/modalities/radscore/store", {"Resources": ids, "Synchronous": True})

    def find(self, **query):
        return self.post("/tools/find", {"Level": "Instance", "Query": query})

    def datasets(self, **query):
        """In the order of their instance numbers."""
        files = (self.http.get(f"/instances/{it}/file").content for it in self.find(**query))
        return sorted((dcmread(io.BytesIO(it)) for it in files), key=lambda it: it.InstanceNumber)


@contextmanager
def orthanc(program, folder, **settings):
    pacs = Orthanc(program("Orthanc"), folder, settings)
    try:
        pacs.start()
        yield pacs
    finally:
        pacs.stop()
        pacs.http.close()


def _bytes(item):
    if isinstance(item, Path):
        return item.read_bytes()
    item.save_as(file := io.BytesIO(), enforce_file_format=True)
    return file.getvalue()
