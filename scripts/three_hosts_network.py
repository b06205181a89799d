"""Hosts made of Linux namespaces: each has its own address, name, processes, home and /tmp, and an sshd."""

import os
import pwd
import shlex
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

GATEWAY = "10.77.0.1"
"""The address of the script itself, which stands for a user's laptop and for the S3 service."""
ADDRESSES = {"head": "10.77.0.10", "worker1": "10.77.0.11", "worker2": "10.77.0.12"}
KEY = Path("/run/key")

_HOME = "/run/host/home"
_INSIDE = "THREE_HOSTS_INSIDE"
_NAMESPACES = ("unshare", "--net", "--pid", "--uts", "--mount", "--fork", "--mount-proc", "--kill-child")
_SSHD = f"""
HostKey {KEY}
AuthorizedKeysFile {KEY}.pub
PasswordAuthentication no
StrictModes no
PidFile none
"""


def isolate(*tools: str) -> None:
    """Start this program again in namespaces with no route out. All that it starts there ends with it."""
    if os.environ.get(_INSIDE) and os.getppid() == 1:
        return
    missing = [tool for tool in ("unshare", "ip", *tools) if not shutil.which(tool)]
    if os.geteuid() or missing:
        sys.exit(f"This needs Linux, root and some programs. Missing: {missing or 'root'}.")
    init = ("bash", "-c", '"$@"; exit', "init")  # It collects the processes that lose their parent.
    os.execvpe("unshare", [*_NAMESPACES, *init, *sys.orig_argv], {**os.environ, _INSIDE: "1"})


def build_network() -> None:
    """A bridge, and a private /run with the key and the system files that the hosts share."""
    if Path(sys.prefix).resolve().is_relative_to("/tmp"):
        sys.exit("Each host gets a /tmp of its own. Use a Python environment that is not in /tmp.")
    _shell(f"""
        hostname laptop
        mount -t tmpfs tmpfs /run && mkdir /run/sshd /run/host
        ssh-keygen -q -t ed25519 -N '' -f {KEY}
        ip link set lo up
        ip link add bridge0 type bridge && ip address add {GATEWAY}/24 dev bridge0 && ip link set bridge0 up
    """)
    names = {"localhost": "127.0.0.1", "laptop": GATEWAY, **ADDRESSES}
    Path("/run/hosts").write_text("".join(f"{address} {name}\n" for name, address in names.items()))
    others = [":".join(map(str, user)) for user in pwd.getpwall() if user.pw_uid]
    Path("/run/passwd").write_text("\n".join([f"root:*:0:0::{_HOME}:/bin/bash", *others, ""]))
    Path("/run/sshd_config").write_text(_SSHD)
    _shell("mount --bind /run/hosts /etc/hosts && mount --bind /run/passwd /etc/passwd")


@dataclass(frozen=True)
class Host:
    name: str
    disk: Path
    """Its `home` and `tmp`, as the script sees them."""
    process: subprocess.Popen

    @classmethod
    def boot(cls, name: str, disk: Path, variables: dict[str, str]) -> "Host":
        for folder in ("home", "tmp"):
            (disk / folder).mkdir(parents=True)
        exports = (f"export {key}={shlex.quote(value)}\n" for key, value in variables.items())
        (disk / "home" / ".bashrc").write_text("".join(exports))
        # As on Debian and Ubuntu, a host finds a loopback address under its own name.
        (disk / "hosts").write_text(Path("/run/hosts").read_text().replace(ADDRESSES[name], "127.0.1.1"))
        start = f"""
            hostname {name}
            mount --bind {shlex.quote(str(disk))} /run/host
            mount --bind /run/host/hosts /etc/hosts
            mount --bind /run/host/tmp /tmp
            mount -t tmpfs tmpfs /dev/shm
            echo && read
            ip link set lo up && ip address add {ADDRESSES[name]}/24 dev eth0 && ip link set eth0 up
            {shutil.which("sshd")} -D -f /run/sshd_config -E /run/host/sshd.log & wait
        """
        process = subprocess.Popen(
            [*_NAMESPACES, "bash", "-ec", start], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        assert process.stdin and process.stdout
        process.stdout.readline()
        _shell(f"""
            ip link add {name} type veth peer name eth0 netns {process.pid}
            ip link set {name} master bridge0 up
        """)
        process.stdin.write(b"\n")
        process.stdin.close()
        while process.poll() is None:
            try:
                socket.create_connection((ADDRESSES[name], 22), timeout=1).close()
                return cls(name, disk, process)
            except OSError:
                time.sleep(0.1)
        raise RuntimeError(f"{name} did not start: see {disk / 'sshd.log'}")

    def run(self, command: str) -> subprocess.CompletedProcess[str]:
        """As a user who has logged in. Both streams are in `stdout`."""
        options = ["-F/dev/null", "-oStrictHostKeyChecking=no", "-oUserKnownHostsFile=/dev/null", "-q"]
        ssh = ["ssh", *options, f"-i{KEY}", f"root@{self.name}", f". ~/.bashrc; ({command}) 2>&1"]
        return subprocess.run(ssh, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, timeout=1800)

    def worker_output(self, stream: str = "out") -> str:
        """What Ray's workers have printed on this host."""
        files = self.disk.glob(f"tmp/ray/session_2*/logs/worker-*.{stream}")
        return "".join(file.read_text(errors="replace") for file in files)

    def lose(self) -> None:
        """Cut the cable and then the power, so that no peer is told."""
        _shell(f"ip link set {self.name} down")
        self.process.kill()


def _shell(script: str) -> None:
    subprocess.run(["bash", "-ec", script.replace(" && ", "; ")], check=True)
