"""Run slurm.sbatch on a real one-node Slurm, end it twice on the way, and compare with an undisturbed job.

sudo .venv/bin/python -m scripts.slurm      # needs Debian's slurmctld, slurmd, slurm-client and munge
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.faults_sweep import require
from scripts.three_hosts import say, until
from scripts.three_hosts_network import isolate
from tests.commands import ROOT, numbers

_CONFIG = """
ClusterName=test
SlurmctldHost=node
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={home}/munge.socket
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldLogFile={home}/slurmctld.log
SlurmdLogFile={home}/slurmd.log
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SlurmdParameters=config_overrides
KillWait=5
NodeName=node CPUs=2
PartitionName=all Nodes=node Default=YES
"""
_ADDRESS = "10.77.0.1"


def main() -> None:
    isolate("slurmctld", "slurmd", "sbatch", "munged")
    home = Path(tempfile.mkdtemp(prefix="slurm-"))
    say(f"Working in {home}, which stays if a check fails.")
    start_slurm(home)

    job, run = submit(home, "disturbed"), home / "disturbed"
    until(
        lambda: running(job, home) and list(run.glob("arms/*/trials/*/manifest.json")),
        "a trial was stored",
        0.2,
    )
    shell(f"scancel {job}")
    until(lambda: state(job) == "CANCELLED", "the job was cancelled", 1)
    require(not list(run.glob("arms/*/seeds/*")), "The job was cancelled after its search.")
    say("Cancelled during the search, and submitted again.")

    job = submit(home, "disturbed")
    until(
        lambda: running(job, home) and list(run.glob("arms/*/seeds/*/checkpoints/*")),
        "a final run began",
        0.1,
    )
    shell(f"scancel --batch --signal=USR1 {job}")  # What Slurm sends before the time limit.
    until(lambda: state(job) == "PENDING", "the job was back in the queue", 1)
    require(not (run / "results.json").exists(), "The sweep ended before its job did.")
    say("Warned of its time limit during the final runs, it went back into the queue.")
    shell(f"scontrol update JobId={job} StartTime=now")
    until(lambda: not running(job, home), "the job ended", 2)

    job = submit(home, "calm")
    until(lambda: not running(job, home), "the second job ended", 2)
    disturbed, calm = (
        json.loads((home / name / "results.json").read_text()) for name in ("disturbed", "calm")
    )
    require(numbers(disturbed) == numbers(calm), "The numbers differ.")
    say("The numbers equal those of an undisturbed job.")
    shutil.rmtree(home, ignore_errors=True)


def start_slurm(home: Path) -> None:
    (home / "slurm.conf").write_text(_CONFIG.format(home=home))
    (home / "cgroup.conf").write_text(
        "CgroupPlugin=cgroup/v1\n"
    )  # It is not used, but the second would need D-Bus.
    (home / "hosts").write_text(f"127.0.0.1 localhost\n{_ADDRESS} node\n")
    (home / "munge.key").write_bytes(os.urandom(64))
    (home / "checkout").mkdir()
    (home / "checkout" / ".venv").symlink_to(sys.prefix)
    (home / "checkout" / "scripts").symlink_to(ROOT / "scripts")
    os.environ.update(SLURM_CONF=str(home / "slurm.conf"), ORCHESTRATOR_CHECKOUT=str(home / "checkout"))
    os.environ["HOME"] = str(home)
    shell(f"""
        hostname node && mount --bind {home}/hosts /etc/hosts && ip link set lo up
        ip link add bridge0 type bridge && ip address add {_ADDRESS}/24 dev bridge0 && ip link set bridge0 up
        cd {home} && mkdir state spool && chmod 600 munge.key
        munged --force --socket={home}/munge.socket --key-file=munge.key --pid-file=munge.pid \\
            --log-file=munge.log --seed-file=munge.seed
        slurmctld && slurmd
    """)
    until(lambda: shell("sinfo --noheader --format=%t").strip() == "idle", "the node was up", 1)


def submit(home: Path, name: str) -> str:
    sweep = f"scripts/small.yaml --trials 4 --out {home / name} --cache {home / 'cache'}"
    return shell(f"sbatch --parsable --cpus-per-task=2 --output={home}/%j.out slurm.sbatch {sweep}").strip()


def state(job: str) -> str:
    return shell(f"squeue --noheader --states=all --jobs={job} --format=%T").strip()


def running(job: str, home: Path) -> bool:
    """A job that failed ends the script."""
    if (now := state(job)) == "FAILED":
        raise AssertionError(f"The job failed:\n{(home / f'{job}.out').read_text()}")
    return now != "COMPLETED"


def shell(script: str) -> str:
    return subprocess.check_output(["bash", "-ec", script], cwd=ROOT, text=True)


if __name__ == "__main__":
    main()
