from orchestrator.command import run_verb
from orchestrator.report.command import report

if __name__ == "__main__":
    run_verb(report)
