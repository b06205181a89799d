"""The `orchestrator` command. The verbs import torch and Ray only when they run, so `--help` is quick."""

from orchestrator.commands.common import new_app, run_app
from orchestrator.commands.concepts import concepts
from orchestrator.commands.data import data
from orchestrator.commands.doctor import doctor
from orchestrator.commands.evaluate import evaluate
from orchestrator.commands.explain import explain
from orchestrator.commands.features import features
from orchestrator.commands.generate import generate
from orchestrator.commands.init import init
from orchestrator.commands.objects import objects
from orchestrator.commands.predict import predict
from orchestrator.commands.report import report
from orchestrator.commands.save import save
from orchestrator.commands.status import status
from orchestrator.commands.sweep import sweep
from orchestrator.commands.teach import teach
from orchestrator.commands.train import train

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
