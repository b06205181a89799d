"""`python -m orchestrator`"""

from orchestrator.commands.app import main

main()
