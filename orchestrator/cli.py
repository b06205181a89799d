"""The `orchestrator` command. The verbs import torch and Ray only when they run, so `--help` is quick."""

from orchestrator.command import new_app, run_app
from orchestrator.concepts import concepts
from orchestrator.data import data
from orchestrator.doctor import doctor
from orchestrator.evaluate import evaluate
from orchestrator.explain import explain
from orchestrator.features import features
from orchestrator.generate import generate
from orchestrator.init import init
from orchestrator.objects import objects
from orchestrator.predict import predict
from orchestrator.report.command import report
from orchestrator.save import save
from orchestrator.status import status
from orchestrator.sweep import sweep
from orchestrator.teach import teach
from orchestrator.train import train

app = new_app(help="Experiments in continual learning with concept models.", no_args_is_help=True)
_VERBS = (
    sweep,
    init,
    data,
    train,
    explain,
    predict,
    evaluate,
    teach,
    save,
    status,
    report,
    features,
    generate,
    concepts,
    objects,
    doctor,
)
for verb in _VERBS:
    app.command()(verb)


def main() -> None:
    run_app(app, "orchestrator")
