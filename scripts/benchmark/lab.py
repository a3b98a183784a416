"""A throwaway control plane, and what a command costs on it."""

import contextlib
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
Command = list[str]


class Failed(Exception):
    pass


@dataclass
class Cost:
    seconds: float = 0
    requests: int = 0
    own_mib: float = 0
    with_children_mib: float = 0
    children: int = 0
    tool_cpu: float = 0
    # With what the controllers still did after the tool had returned.
    control_plane_cpu: float = 0
    # Why a peer could not do the work. It then has no figures.
    failure: str = ""
    printed: str = ""


def status_mib(pid: int, field: str) -> float:
    with contextlib.suppress(OSError):
        if found := re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def children(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(OSError):
        for task in os.listdir(f"/proc/{pid}/task"):
            with contextlib.suppress(OSError):
                found.extend(map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split()))
    return found


def sealed_mib(pid: int) -> float:
    """Files in memory, which no process's resident size shows."""
    sizes = {}
    with contextlib.suppress(OSError):
        for descriptor in Path(f"/proc/{pid}/fd").iterdir():
            with contextlib.suppress(OSError):
                if str(descriptor.readlink()).startswith("/memfd:"):
                    sizes[descriptor.stat().st_ino] = descriptor.stat().st_size
    return sum(sizes.values()) / 2**20


def sample_memory(pid: int, ended: threading.Event, cost: Cost) -> None:
    """Children share one executable, so that is added once, and their private memory each."""
    pause, sealed = 0.005, 0.0
    while not ended.wait(pause):
        cost.own_mib = max(cost.own_mib, status_mib(pid, "VmHWM"))
        running = children(pid)
        cost.children = max(cost.children, len(running))
        sealed = max(sealed, sealed_mib(pid) if running else 0)
        together = status_mib(pid, "VmRSS") + sealed + sum(status_mib(child, "RssAnon") for child in running)
        cost.with_children_mib = max(cost.with_children_mib, cost.own_mib, together)
        pause = min(pause * 1.2, 0.05)


class Lab:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cluster = folder / "cluster"
        self.environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "KUBECONFIG": str(self.cluster / "kubeconfig"),
        }

    def file(self, name: str, text: str) -> str:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch(0o600)
        path.write_text(text)
        return str(path)

    def run(self, command: Command, cost: Cost | None = None) -> str:
        """Returns what it printed. A command that fails gives no figure."""
        ended = threading.Event()
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            started = time.perf_counter()
            child = subprocess.Popen(
                command, env=self.environment, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
            )
            try:
                if cost:
                    threading.Thread(target=sample_memory, args=(child.pid, ended, cost)).start()
                status = child.wait()
                if cost:
                    cost.seconds += time.perf_counter() - started
            finally:
                ended.set()
                child.kill()
            output.seek(0)
            errors.seek(0)
            if status != 0:
                raise Failed(f"{' '.join(command)} ended with {status}:\n{errors.read()[-1500:]}")
            return output.read()

    def measure(self, commands: Sequence[Command]) -> Cost:
        self.await_quiet()
        cost, server_before, before = Cost(), self.control_plane_cpu(), os.times()
        with (self.cluster / "audit.log").open("rb") as log:
            log.seek(0, os.SEEK_END)
            for command in commands:
                cost.printed += self.run(command, cost)
            after = os.times()
            cost.tool_cpu = after.children_user + after.children_system - before.children_user - before.children_system
            self.await_quiet()
            cost.control_plane_cpu = self.control_plane_cpu() - server_before
            cost.requests = len(set(re.findall(rb'"auditID":"([^"]+)"', log.read())))
        return cost

    def control_plane_cpu(self) -> float:
        pids = (path.read_text().strip() for path in self.cluster.glob("*.pid"))
        fields = (Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split() for pid in pids)
        return sum(int(field[11]) + int(field[12]) for field in fields) / os.sysconf("SC_CLK_TCK")

    def await_quiet(self) -> None:
        """Controllers go on working after a tool has returned. That must not be charged to the next."""
        deadline = time.monotonic() + 600
        while time.monotonic() < deadline:
            before = self.control_plane_cpu()
            time.sleep(0.3)
            if self.control_plane_cpu() - before < 0.035:
                return
        raise Failed("the control plane was still busy after 10 minutes")

    @contextlib.contextmanager
    def in_background(self, command: Command) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
            try:
                yield child
            finally:
                child.kill()

    @contextlib.contextmanager
    def slow_link(self, milliseconds: int) -> Iterator[None]:
        port = (self.cluster / "settings").read_text().split()[1]
        command = [sys.executable, str(HERE / "slow_link.py"), port, str(milliseconds)]
        with self.in_background(command) as link:
            near = link.stdout.readline().strip() if link.stdout else ""
            config = (self.cluster / "kubeconfig").read_text().replace(f":{port}\n", f":{near}\n")
            self.environment["KUBECONFIG"] = self.file("kubeconfig-slow", config)
            yield


@contextlib.contextmanager
def fresh_lab(link_milliseconds: int = 0) -> Iterator[Lab]:
    control_plane = str(HERE.parent / "control-plane")
    with tempfile.TemporaryDirectory(prefix="ceremony-bench.") as folder, contextlib.ExitStack() as stack:
        lab = Lab(Path(folder).resolve())
        stack.callback(lambda: subprocess.run([control_plane, "down", lab.cluster], check=False))
        if subprocess.run([control_plane, "up", lab.cluster], check=False, stdout=subprocess.DEVNULL).returncode:
            raise Failed("the control plane did not start")
        if link_milliseconds:
            stack.enter_context(lab.slow_link(link_milliseconds))
        yield lab
