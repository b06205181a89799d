from orchestrator.commands.common import run_verb
from orchestrator.commands.report import report

if __name__ == "__main__":
    run_verb(report)
