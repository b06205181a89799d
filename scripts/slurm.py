"""Run slurm.sbatch on a real Slurm of two nodes, end it twice on the way, and compare with an undisturbed job.

sudo .venv/bin/python -m scripts.slurm      # needs Debian's slurmctld, slurmd, slurm-client, munge and sshd

The nodes have Debian's hosts file, and names that only Slurm knows. The two jobs share them.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.faults_sweep import require
from scripts.three_hosts import say, until
from scripts.three_hosts_network import Host, build_network, isolate
from tests.commands import ROOT, numbers

_SHARED = Path("/run/shared")
_CONFIG = f"""
ClusterName=test
SlurmctldHost=laptop
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={_SHARED}/munge.socket
StateSaveLocation={_SHARED}/state
SlurmdSpoolDir={_SHARED}/spool-%n
SlurmctldLogFile={_SHARED}/slurmctld.log
SlurmdLogFile={_SHARED}/slurmd-%n.log
SlurmctldPidFile={_SHARED}/slurmctld.pid
SlurmdPidFile={_SHARED}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SlurmdParameters=config_overrides
KillWait=5
NodeName=n1 NodeHostname=head NodeAddr=head CPUs=2 RealMemory=8000
NodeName=n2 NodeHostname=worker1 NodeAddr=worker1 CPUs=2 RealMemory=8000
PartitionName=all Nodes=n1,n2 Default=YES
"""


def main() -> None:
    isolate("slurmctld", "slurmd", "sbatch", "munged", "sshd", "ssh")
    home = Path(tempfile.mkdtemp(prefix="slurm-"))
    say(f"Working in {home}, which has the logs.")
    start_slurm(home)

    calm, job, run = submit("calm"), submit("disturbed"), _SHARED / "disturbed"
    until(
        lambda: running(job) and running(calm) and list(run.glob("arms/*/trials/*/manifest.json")),
        "a trial was stored",
        0.2,
    )
    require(state(calm) == "RUNNING", "The other job was not running beside it.")
    shell(f"scancel {job}")
    until(lambda: state(job) == "CANCELLED", "the job was cancelled", 1)
    require(not list(run.glob("arms/*/seeds/*")), "The job was cancelled after its search.")
    say("Two jobs ran on the same two nodes. One was cancelled during its search, and submitted again.")

    job = submit("disturbed")
    until(lambda: running(job) and list(run.glob("arms/*/seeds/*/checkpoints/*")), "a final run began", 0.1)
    shell(f"scancel --batch --signal=USR1 {job}")  # What Slurm sends before the time limit.
    until(lambda: running(job) and state(job) == "PENDING", "the job was back in the queue", 1)
    require(not (run / "results.json").exists(), "The sweep ended before its job did.")
    say("Warned of its time limit during the final runs, it went back into the queue.")
    shell(f"scontrol update JobId={job} StartTime=now")
    until(lambda: not (running(job) or running(calm)), "the jobs ended", 2)

    disturbed, undisturbed = (
        json.loads((_SHARED / name / "results.json").read_text()) for name in ("disturbed", "calm")
    )
    require(undisturbed["provenance"]["hardware"]["nodes"] == 2, "The sweep did not have both nodes.")
    require(numbers(disturbed) == numbers(undisturbed), "The numbers differ.")
    say("The numbers equal those of an undisturbed job.")


def start_slurm(home: Path) -> None:
    build_network()
    (shared := home / "shared").mkdir()
    (shared / "slurm.conf").write_text(_CONFIG)
    (shared / "cgroup.conf").write_text(
        "CgroupPlugin=cgroup/v1\n"
    )  # It is not used, but v2 would need D-Bus.
    (shared / "munge.key").write_bytes(os.urandom(64))
    (shared / "checkout").mkdir()
    (shared / "checkout" / ".venv").symlink_to(sys.prefix)
    for name in ("scripts", ".tools"):
        (shared / "checkout" / name).symlink_to(ROOT / name)
    os.environ["SLURM_CONF"] = str(_SHARED / "slurm.conf")
    shell(f"""
        mkdir {_SHARED} && mount --bind {shared} {_SHARED}
        cd {_SHARED} && mkdir state spool-n1 spool-n2 && chmod 600 munge.key
        munged --force --socket={_SHARED}/munge.socket --key-file=munge.key --pid-file=munge.pid \\
            --log-file=munge.log --seed-file=munge.seed
        slurmctld
    """)
    for name in ("head", "worker1"):
        started = Host.boot(name, home / name, {"SLURM_CONF": os.environ["SLURM_CONF"]}).run(
            "/usr/sbin/slurmd"
        )
        require(not started.returncode, started.stdout)
    until(lambda: shell("sinfo --noheader --format=%t").strip() == "idle", "the nodes were up", 1)


def submit(name: str) -> str:
    """With few variables, as sites advise. Each job has a cache of its own, so that neither waits."""
    variables = f"ORCHESTRATOR_CHECKOUT={_SHARED}/checkout,HOME={_SHARED},PATH=/usr/bin:/bin"
    flags = f"--parsable --nodes=2 --cpus-per-task=1 --export={variables} --output={_SHARED}/%j.out"
    sweep = f"scripts/small.yaml --trials 4 --out {_SHARED / name} --cache {_SHARED / name}-cache"
    return shell(f"sbatch {flags} slurm.sbatch {sweep}").strip()


def state(job: str) -> str:
    return shell(f"squeue --noheader --states=all --jobs={job} --format=%T").strip()


def running(job: str) -> bool:
    """A job that failed ends the script."""
    if (now := state(job)) == "FAILED":
        raise AssertionError(f"The job failed:\n{(_SHARED / f'{job}.out').read_text()}")
    return now != "COMPLETED"


def shell(script: str) -> str:
    return subprocess.check_output(["bash", "-ec", script], cwd=ROOT, text=True)


if __name__ == "__main__":
    main()
