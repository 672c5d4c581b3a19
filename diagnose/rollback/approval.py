"""Asking the user to approve a rollback."""

import sys

from adapters.transport.threads import in_thread
from diagnose.report.output import emit, printable, tell
from diagnose.rollback.job import Approver, Proposal
from diagnose.runtime.run import Approval
from diagnose.runtime.workflow import Event


def approver_for(approved_run: str | None) -> Approver:
    """The function that asks for approval. `approved_run` is the run id given to `--approve`, if any."""

    async def approve(proposal: Proposal) -> tuple[Approval, str]:
        tell("\n".join(map(printable, _shown(proposal))))
        if approved_run == proposal.run_id:
            return Event.APPROVED, f"{proposal.user}, by --approve"
        if approved_run is not None:
            return Event.DECLINED, f"not_approved: --approve must name this very run, {proposal.run_id}"
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            return (
                Event.DECLINED,
                f"not_approved: there is no terminal; a person may add --approve {proposal.run_id}",
            )
        emit("Type yes to roll back, or mine to take over yourself: ", sys.stderr, end="")
        typed = (await in_thread(sys.stdin.readline)).strip().lower()
        if typed == "yes":
            return Event.APPROVED, f"{proposal.user}, at the terminal"
        if typed == "mine":
            return Event.TAKEN_OVER, f"{proposal.user} took over; nothing was done"
        return Event.DECLINED, "not_approved: the answer was not yes"

    return approve


def _shown(proposal: Proposal) -> list[str]:
    current, target = proposal.current, proposal.target
    lines = [f"Roll {current.service} back from {current.version} to {target.version}, as {proposal.user}:"]
    caution = [f"Policy allows this, but did not advise it. {proposal.caution}"] if proposal.caution else []
    return [*lines, f"  {proposal.action}", *caution]
