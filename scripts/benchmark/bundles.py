"""A bundle against a loop of `oras cp -r`, out of one registry and into another."""

import contextlib
import hashlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import report
from lab import Command, Cost, Failed, Lab
from tools import script

MB = 1_000_000
# Two layers that every image has, and two of its own: 2 GB in all.
IMAGES, SHARED_LAYERS, OWN_LAYERS = 8, (300 * MB, 100 * MB), (150 * MB, 50 * MB)
MEMORY_TARGET_MIB, DISK_TARGET = 100, 2.2
OCI = "application/vnd.oci.image"


@contextlib.contextmanager
def registry() -> Iterator[str]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="ceremony-bench.") as folder:
        config = Path(folder, "config.yaml")
        storage = {"filesystem": {"rootdirectory": folder}}
        config.write_text(json.dumps({"version": "0.1", "storage": storage, "http": {"addr": f"127.0.0.1:{port}"}}))
        command = ["docker-registry", "serve", str(config)]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                while not is_listening(port):
                    if server.poll() is not None:
                        raise Failed("docker-registry did not start")
                    time.sleep(0.05)
                yield f"127.0.0.1:{port}"
            finally:
                server.kill()


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def send(method: str, url: str, body: bytes, media_type: str = "application/octet-stream") -> str:
    request = urllib.request.Request(url, body, {"Content-Type": media_type}, method=method)
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return str(answer.headers["Location"])


def put_blob(base: str, kind: str, body: bytes) -> dict[str, Any]:
    digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
    send("PUT", f"{send('POST', f'{base}/blobs/uploads/', b'')}&digest={digest}", body)
    return {"mediaType": f"{OCI}.{kind}", "digest": digest, "size": len(body)}


def noise(seed: str, size: int) -> bytes:
    source = random.Random(seed)
    return b"".join(source.randbytes(MB) for _ in range(size // MB))


def fill(address: str) -> list[str]:
    """Returns each image's name, without the registry."""
    shared = [noise(f"shared {size}", size) for size in SHARED_LAYERS]
    names = [f"app-{index}" for index in range(IMAGES)]
    for name in names:
        base = f"http://{address}/v2/{name}"
        own = [noise(f"{name} {size}", size) for size in OWN_LAYERS]
        layers = [put_blob(base, "layer.v1.tar", layer) for layer in shared + own]
        config = put_blob(base, "config.v1+json", json.dumps({"os": "linux", "architecture": "amd64"}).encode())
        manifest = {"schemaVersion": 2, "mediaType": f"{OCI}.manifest.v1+json", "config": config, "layers": layers}
        send("PUT", f"{base}/manifests/1", json.dumps(manifest).encode(), f"{OCI}.manifest.v1+json")
    return [f"{name}:1" for name in names]


def disk_use(folder: Path) -> int:
    total = 0
    for parent, _, files in os.walk(folder):
        for name in files:
            with contextlib.suppress(OSError):
                total += Path(parent, name).stat().st_blocks * 512
    return total


def measure(lab: Lab, commands: Sequence[Command]) -> tuple[Cost, int]:
    """With the most that the lab's folder held, which is also the tools' home and temporary folder."""
    cost, ended, sizes = Cost(), threading.Event(), [0]

    def sample() -> None:
        while not ended.wait(0.2):
            sizes.append(disk_use(lab.folder))

    os.sync()
    threading.Thread(target=sample).start()
    try:
        for command in commands:
            lab.run(command, cost)
    finally:
        ended.set()
    return cost, max(*sizes, disk_use(lab.folder))


def one_round(tool: str, program: str, source: str, names: Sequence[str]) -> tuple[Cost, float]:
    """Returns the cost, and the peak of disk use as a multiple of what is carried."""
    oras = os.path.join(script("conda-tool", "oras", "cosign"), "oras")
    with tempfile.TemporaryDirectory(prefix="ceremony-bench.") as folder, registry() as target:
        lab = Lab(Path(folder).resolve())
        lab.environment["TMPDIR"] = str(lab.folder)
        carried, lock = str(lab.folder / "carried"), str(lab.folder / "app.lock")
        if tool == "ceremony":
            containers = [{"name": name[:-2], "image": f"{source}/{name}"} for name in names]
            pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"}, "spec": {"containers": containers}}
            lab.run([program, "init", "--tool", f"oras={oras}"])
            manifest = lab.file("pod.json", json.dumps(pod))
            lab.run([program, "lock", "app", "-f", manifest, "--pin-images", "--plain-http", "--out", lock])
            commands = [
                [program, "bundle", "create", lock, "--out", carried, "--plain-http"],
                [program, "bundle", "push", carried, "--registry", target, "--out", f"{folder}/locks", "--plain-http"],
            ]
        else:
            out, back = ["--from-plain-http", "--to-oci-layout"], ["--from-oci-layout", "--to-plain-http"]
            commands = [[oras, "cp", "-r", *out, f"{source}/{it}", f"{carried}:{it[:-2]}"] for it in names]
            commands += [[oras, "cp", "-r", *back, f"{carried}:{it[:-2]}", f"{target}/{it}"] for it in names]
        cost, peak = measure(lab, commands)
        for name in names:
            if len({lab.run([oras, "resolve", "--plain-http", f"{host}/{name}"]) for host in (source, target)}) != 1:
                raise Failed(f"{name} has another digest after {tool} has carried it")
        return cost, peak / (os.path.getsize(carried) if tool == "ceremony" else disk_use(Path(carried)))


def compare(program: str, runs: int) -> str:
    costs: dict[str, list[Cost]] = {"ceremony": [], "oras": []}
    disk = 0.0
    with registry() as source:
        names = fill(source)
        for run in range(runs):
            for tool in list(costs)[:: -1 if run % 2 else 1]:
                cost, peak = one_round(tool, program, source, names)
                print(f"run {run + 1}: bundle: {tool} {cost.seconds:.2f} s", file=sys.stderr)
                costs[tool].append(cost)
                disk = max(disk, peak) if tool == "ceremony" else disk
    ours, theirs = report.seconds(costs["ceremony"]), report.seconds(costs["oras"])
    memory = max(cost.own_mib for cost in costs["ceremony"])
    return (
        f"Carrying 2 GB: {ours:.2f} s, and with oras {theirs:.2f} s. "
        f"The ratio is {ours / theirs:.2f} (target {report.against(ours / theirs, 1)}).\n"
        f"Our process took {memory:.0f} MiB (target {report.against(memory, MEMORY_TARGET_MIB)}), "
        f"and the disk held {disk:.2f} times the bundle (target {report.against(disk, DISK_TARGET)})."
    )
