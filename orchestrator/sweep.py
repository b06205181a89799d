"""`python -m orchestrator.sweep`"""

from orchestrator.commands.common import run_verb
from orchestrator.commands.sweep import sweep

if __name__ == "__main__":
    run_verb(sweep)
