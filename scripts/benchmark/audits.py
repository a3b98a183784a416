"""Auditing and reporting 10,000 receipts."""

import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import report
import synthetic
from lab import Cost, Failed, Lab, fresh_lab
from tools import kubectl

RECEIPTS, OBJECTS = 10_000, 20
SECONDS_TARGET, MEMORY_TARGET_MIB = 10, 200
Document = dict[str, Any]


def digest(data: bytes) -> str:
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def encoded(document: Document) -> bytes:
    return (json.dumps(document, indent=2) + "\n").encode()


def two_real_generations(lab: Lab, program: str) -> list[tuple[Document, Document]]:
    """The plan and the receipt of an install and of an upgrade, each approved and signed."""
    lines = {}
    for key in ("approver", "operator"):
        lab.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", str(lab.folder / key)])
        lines[key] = f"{key}@example.com {(lab.folder / f'{key}.pub').read_text()}"
    lab.file("signers", lines["operator"])
    approvals = {"separate": True, "signers": lines["approver"], "operators": lines["operator"]}
    policy = lab.file("policy.json", json.dumps({"schema": "ceremony/policy/v1", "approvals": approvals}))
    lab.run([program, "init", "--kubectl", *kubectl()])
    generations = []
    for revision in ("r1", "r2"):
        manifests = lab.file("app.yaml", synthetic.release(OBJECTS, "default").replace('"r1"', f'"{revision}"'))
        plan, approval = (str(lab.folder / f"{revision}.{ending}") for ending in ("plan", "approval"))
        lab.run([program, "deploy", "app", "-f", manifests, "--policy", policy, "--out", plan])
        lab.run([program, "approve", plan, "--key", str(lab.folder / "approver"), "--out", approval, "--yes"])
        signed = ["--approval", approval, "--sign-key", str(lab.folder / "operator")]
        receipt = lab.run([program, "apply", plan, *signed, "--yes", "-o", "json"])
        generations.append((json.loads(Path(plan).read_text()), json.loads(receipt)))
    return generations


def sign_command(lab: Lab, key: str, purpose: str) -> list[str]:
    return ["ssh-keygen", "-q", "-Y", "sign", "-f", str(lab.folder / key), "-n", f"kubectl-ceremony-{purpose}"]


def write_chain(lab: Lab, folder: Path, length: int, real: list[tuple[Document, Document]]) -> None:
    """The real documents again and again, each linked to the one before, approved and signed anew."""
    (folder / "plans").mkdir(parents=True)
    previous = None
    for generation in range(1, length + 1):
        plan, receipt = real[min(generation, 2) - 1]
        plan["release"]["name"] = receipt["release"]["name"] = folder.name
        plan["base"] = {"generation": generation - 1, "receipt": previous}
        approval = receipt["authorisation"]["approvals"][0]
        approval["plan"] = receipt["plan"]["digest"] = digest(encoded(plan))
        statement = {key: value for key, value in approval.items() if key != "signature"}
        compact = json.dumps(statement, sort_keys=True, separators=(",", ":"))
        approval["signature"] = subprocess.check_output(sign_command(lab, "approver", "approval"), input=compact, text=True)
        receipt.update(generation=generation, previous=previous, seal=f"sha256:{'0' * 64}")
        receipt["seal"] = digest(encoded(receipt))
        name, data = f"{generation:06}.json", encoded(receipt)
        (folder / "plans" / name).write_bytes(encoded(plan))
        (folder / name).write_bytes(data)
        previous = digest(data)
    receipts = [path.name for path in folder.glob("*.json")]
    subprocess.run([*sign_command(lab, "operator", "receipt"), *receipts], cwd=folder, check=True)


def measure(program: str, runs: int) -> str:
    lines = [f"| {RECEIPTS:,} receipts of | Command | Median s | Target | Peak MiB | Target |", "|---" * 6 + "|"]
    with fresh_lab() as lab:
        real = two_real_generations(lab, program)
        for releases in (100, 1):
            folder = lab.folder / f"evidence-{releases}"
            print(f"signing {RECEIPTS:,} receipts of {releases} release(s)", file=sys.stderr)
            for index in range(releases):
                write_chain(lab, folder / f"app-{index}", RECEIPTS // releases, real)
            for verb, key in (("audit", "receipts"), ("report", "rows")):
                costs = [Cost() for _ in range(runs)]
                command = [program, verb, str(folder), "--signers", str(lab.folder / "signers"), "-o", "json"]
                for cost in costs:
                    found = json.loads(lab.run(command, cost))[key]
                    if len(found) != RECEIPTS or any(it.get("attention") for it in found):
                        raise Failed(f"{verb} does not give {RECEIPTS} sound {key}")
                seconds, memory = report.seconds(costs), max(cost.own_mib for cost in costs)
                lines.append(
                    f"| {releases} release(s) | {verb} | {seconds:.1f} | {report.against(seconds, SECONDS_TARGET)} "
                    f"| {memory:.0f} | {report.against(memory, MEMORY_TARGET_MIB)} |"
                )
    return "\n".join(lines)
