"""`radscore serve` as a process of its own, with an Orthanc, dcmtk senders and a command line."""

import io
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import psutil
import yaml

from radscore.cli.main import main
from radscore_service.peers.address import Peer
from support.certificates import make_authority
from support.orthanc import orthanc, tls_settings

# dcmtk, and so Orthanc, otherwise waits for delayed acknowledgements.
NO_DELAY = {"TCP_NODELAY": "1"}
# A command takes over this process's output and environment.
COMMAND_LINE = threading.RLock()


def radscore(*arguments):
    """Gives the exit status and what was printed."""
    with COMMAND_LINE, redirect_stdout(said := io.StringIO()), redirect_stderr(said):
        return main(list(map(str, arguments))), said.getvalue()


@contextmanager
def own_port(port=0):
    """Keeps a port from being given to another program while its server is down."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", port))
        yield holder.getsockname()[1]


class ServiceProcess:
    def __init__(self, folder, port, settings):
        self.port, self.config = port, folder / "site.yaml"
        defaults = {"port": port, "data_dir": str(folder / "data"), "web": {"port": 0}}
        self.config.write_text(yaml.safe_dump(defaults | settings))
        self.data_dir = Path((defaults | settings)["data_dir"])
        self.log = []
        self.process = None

    def start(self):
        program = Path(sys.executable).with_name("radscore")
        self.process = psutil.Popen(
            [program, "serve", f"--config={self.config}"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._listening = threading.Event()
        output = self.process.stdout
        threading.Thread(target=self._read, args=[output, self._listening], daemon=True).start()

    def await_listening(self):
        while not self._listening.wait(0.05):
            assert self.process.poll() is None, f"It did not start: {''.join(self.log[-30:])}"

    def workers(self):
        found = []
        for child in self.process.children():
            with suppress(psutil.NoSuchProcess):
                found += [child] * ("--multiprocessing-fork" in child.cmdline())
        return found

    def stop(self):
        """Gives the exit status."""
        if self.process.poll() is None:
            self.process.terminate()
        try:
            return self.process.wait(60)
        except psutil.TimeoutExpired:
            self.process.kill()
            raise

    def command(self, *arguments):
        return radscore(*arguments, f"--config={self.config}")

    def _read(self, output, listening):
        with output:
            for line in output:
                self.log.append(line)
                if "Listening as" in line:
                    listening.set()


class Hospital:
    def __init__(self, pacs, service, storescu):
        self.pacs, self.service = pacs, service
        self._storescu = storescu

    def send(self, paths, *options):
        """Gives how many of the files, from the first on, were acknowledged."""
        command = [*self._storescu, "--verbose", "--required", "--call", "RADSCORE", *options]
        sender = subprocess.run(
            [*command, "127.0.0.1", str(self.service.port), *paths],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        return sender.stdout.count("Received Store Response (Success)")

    def await_intake(self, seconds=300):
        """Until all that was acknowledged before the call is in the ledger."""
        deadline = time.monotonic() + seconds
        for path in list((self.service.data_dir / "spool" / "incoming").iterdir()):
            while path.exists():
                assert time.monotonic() < deadline, "an acknowledged object was never taken in"
                time.sleep(0.02)

    def await_report(self, study_uid, seconds=300):
        deadline = time.monotonic() + seconds
        while not self.pacs.find(Modality="SR", StudyInstanceUID=study_uid):
            assert time.monotonic() < deadline, f"no report came: {''.join(self.service.log[-30:])}"
            time.sleep(0.01)

    def await_idle(self):
        """Until the workers have done nothing for a while."""
        workers, before = self.service.workers(), -1
        while (used := sum(sum(it.cpu_times()[:2]) for it in workers)) > before + 0.02:
            before = used
            time.sleep(0.3)


@contextmanager
def hospital(program, folder, *, retrieve=None, link="dicom", **settings):
    """With `retrieve`, Orthanc is the archive too. `link` is dicom, tls or dicomweb."""
    with ExitStack() as stack:
        stack.callback(os.environ.update, dict.fromkeys(NO_DELAY, os.getenv("TCP_NODELAY", "0")))
        os.environ.update(NO_DELAY)
        pacs_settings, sending = {} if link == "dicomweb" else {"Plugins": []}, []
        if link == "tls":
            keys = make_authority(program("openssl"), folder / "keys", "all")["all"]
            pacs_settings |= tls_settings(keys)
            settings["tls"] = keys
            sending = ["+tls", keys["key"], keys["certificate"], "+cf", keys["trusted"]]
        pacs = stack.enter_context(orthanc(program, folder / "pacs", **pacs_settings))
        node = {"address": pacs.address, "tls": link == "tls"}
        destination = f"{pacs.url}/dicom-web/" if link == "dicomweb" else node
        settings = {"destinations": {"pacs": destination}, **settings}
        settings |= {"archive": node | {"retrieve": retrieve}} if retrieve else {}
        service = ServiceProcess(folder, stack.enter_context(own_port()), settings)
        if retrieve == "move":
            pacs.knows(Peer(ae_title="RADSCORE", host="127.0.0.1", port=service.port))
        service.start()
        stack.callback(service.stop)
        service.await_listening()
        yield Hospital(pacs, service, [program("storescu"), *sending])
