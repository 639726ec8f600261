"""A throw-away Debian, with users, processes and a network of its own. It needs root."""

import shutil
import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.manual import ROOT
from support.running_service import eventually

ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin", "DEBIAN_FRONTEND": "noninteractive"}
AUTHORITIES = Path("usr/local/share/ca-certificates")
NSPAWN = ("systemd-nspawn", "--quiet", "--register=no", "--keep-unit", "--link-journal=no")
# Where slirp4netns answers name queries.
NAME_SERVER = "10.0.2.3"


def bootstrap(suite, root):
    """A minimal system, which trusts the authorities that this one was given, as a proxy's."""
    options = ["--variant=minbase", "--include=ca-certificates"]
    subprocess.run(["debootstrap", *options, suite, root], check=True, stdout=subprocess.DEVNULL)
    shutil.copytree("/" / AUTHORITIES, root / AUTHORITIES, dirs_exist_ok=True)
    subprocess.run(["chroot", root, "update-ca-certificates"], check=True, env=ENVIRONMENT)
    (root / "etc/pip.conf").write_text("[global]\ncert = /etc/ssl/certs/ca-certificates.crt\n")
    return root


@dataclass
class Machine:
    root: Path
    init: int
    user: str = "root"

    @property
    def checkout(self):
        return self.root / ("root" if self.user == "root" else f"home/{self.user}") / "radscore"

    def check_out(self):
        """The last commit, and so nothing that only this working tree has."""
        files = subprocess.check_output(["git", "archive", "--prefix=radscore/", "HEAD"], cwd=ROOT)
        subprocess.run(self._shell("tar --extract"), input=files, check=True, env=ENVIRONMENT)

    def attempt(self, *lines):
        """Runs the lines in one shell, in the checkout, up to the first that fails."""
        with self._start(lines, subprocess.PIPE) as process:
            printed = process.communicate()[0]
        return process.returncode, printed

    def run(self, *lines):
        status, printed = self.attempt(*lines)
        print(*(f"$ {it}" for it in lines), printed, sep="\n")
        assert status == 0
        return printed

    @contextmanager
    def started(self, *lines, until):
        """For lines whose last runs until Ctrl-C. Gives what they have printed by then."""
        log = self.root.with_name("started.log")
        with log.open("w") as file, self._start(lines, file) as process:
            try:
                eventually(lambda: until in log.read_text() or process.poll() is not None, 1200)
                assert process.poll() is None
                yield log.read_text()
            finally:
                with suppress(psutil.NoSuchProcess):
                    for it in psutil.Process(process.pid).children(recursive=True):
                        it.send_signal(signal.SIGINT)
                process.wait(60)
                print(log.read_text())
        assert "Traceback" not in log.read_text()

    def _start(self, lines, output):
        command = self._shell("\n".join(["cd radscore", *lines]))
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, env=ENVIRONMENT, text=True, **streams)

    def _shell(self, script):
        become = ["setpriv", f"--reuid={self.user}", f"--regid={self.user}", "--init-groups"]
        shell = ["--reset-env", "env", "LANG=C.UTF-8", "bash", "-ec", f"cd\n{script}"]
        return ["nsenter", "--all", f"--target={self.init}", *become, *shell]


@contextmanager
def machine(base, folder, packages, user="root"):
    """A copy of the base, with the packages and a checkout. It boots systemd if it has that."""
    subprocess.run(["cp", "--archive", base, root := folder / "root"], check=True)
    nspawn = [*NSPAWN, f"--directory={root}"]
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, root)
        setup = f"apt-get update; apt-get install --yes --no-install-recommends {packages}"
        setup += "" if user == "root" else f"; useradd --create-home {user}"
        install = [
            *nspawn,
            "--resolv-conf=replace-host",
            "-E",
            "DEBIAN_FRONTEND",
            "--pipe",
            "sh",
            "-ec",
            setup,
        ]
        quietly = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        subprocess.run(install, check=True, env=ENVIRONMENT, **quietly)
        (root / "etc/resolv.conf").write_text(f"nameserver {NAME_SERVER}\n")

        boots = (root / "usr/sbin/init").is_symlink()
        # Docker needs these system calls, and the newer kind of control groups.
        nspawn += ["--private-network", "--resolv-conf=off", "--system-call-filter=@keyring bpf"]
        nspawn += ["--boot"] if boots else ["--kill-signal=SIGKILL", "-a", "sleep", "infinity"]
        unified = ENVIRONMENT | {"SYSTEMD_NSPAWN_UNIFIED_HIERARCHY": "1"}
        container = stack.enter_context(psutil.Popen(nspawn, env=unified, **quietly))
        stack.callback(container.terminate)
        eventually(lambda: {"systemd-journal", "sleep"} & _names(container))
        (init,) = container.children()

        # It reaches package mirrors through this, and not this machine's own ports.
        slirp = ["slirp4netns", "--configure", "--mtu=65520", "--disable-host-loopback"]
        network = stack.enter_context(subprocess.Popen([*slirp, str(init.pid), "tap0"], **quietly))
        stack.callback(network.terminate)
        eventually(lambda: "tap0" in Path(f"/proc/{init.pid}/net/route").read_text())
        (running := Machine(root, init.pid, user)).check_out()
        if boots:
            eventually(lambda: running.attempt("systemctl is-system-running")[1] == "running\n")
        yield running


def _names(process):
    with suppress(psutil.NoSuchProcess):
        return {it.name()[:15] for it in process.children(recursive=True)}
    return set()
