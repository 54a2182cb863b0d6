"""Reads the source for the kinds of entry about proposals and access, so that an audit cannot miss a new one."""

import ast
from pathlib import Path

from lineage_app.accounts.models import AccessRequest
from reviews.proposals.models import Choice, ProposalKind
from tieout_client.audit.entries import Topic, topic_of

ROOT = Path(__file__).parents[3]
# Which of their arguments is the kind.
WRITERS = {"record": 0, "save_user": 1, "save_proposal": 1}
# The kinds that the source works out. One that is passed on from a caller is found there.
WORKED_OUT = {
    ("access_requests.py", "f'access_{state.value}'"): [f"access_{state}" for state in AccessRequest.State.values],
    ("lockouts.py", "f'wrong_{kind}_given'"): ["wrong_password_given", "wrong_code_given"],
    ("users.py", "kind"): [],
    ("proposals.py", "event"): [],
    ("proposals.py", "f'{kind}_proposed'"): [f"{kind}_proposed" for kind in ProposalKind.values],
    ("proposals.py", "f'{proposal.kind}_edited'"): [f"{kind}_edited" for kind in ProposalKind.values],
    ("validation.py", "kind"): ["change_failed", "change_validated"],
    ("decisions.py", "f'proposal_{decision.get_choice_display().lower()}'"): [
        f"proposal_{label.lower()}" for label in Choice.labels
    ],
}


def kinds_written(package, elsewhere):
    """Returns the kinds that a package journals, and those that any other gives to its function `elsewhere`."""
    kinds = set()
    for file in (*ROOT.glob("lineage_app/**/*.py"), *ROOT.glob("reviews/**/*.py")):
        names = {elsewhere, "record"} if file.is_relative_to(ROOT / package) else {elsewhere}
        source = file.read_text()
        for node in ast.walk(ast.parse(source)) if any(name in source for name in names) else ():
            if isinstance(node, ast.Call) and (name := ast.unparse(node.func).rpartition(".")[2]) in names:
                kind = node.args[WRITERS[name]]
                kinds.update(
                    [kind.value] if isinstance(kind, ast.Constant) else WORKED_OUT[file.name, ast.unparse(kind)]
                )
    return kinds


def test_an_audit_reads_every_entry_about_a_proposal():
    kinds = kinds_written("reviews/proposals", "save_proposal")
    assert {"adjustment_lapsed", "policy_proposed", "proposal_revoked"} <= kinds
    assert {kind: topic_of(kind) for kind in kinds if topic_of(kind) is not Topic.PROPOSALS} == {
        "policy_set": Topic.CONFIGURATION
    }


def test_an_audit_reads_every_entry_about_access_but_attempts_to_sign_in():
    kinds = kinds_written("lineage_app/accounts", "save_user")
    assert {"credentials_reset", "token_added", "access_done"} <= kinds
    left_out = {kind for kind in kinds if topic_of(kind) is not Topic.ACCESS}
    assert left_out == {"signed_in", "reauthenticated", "wrong_password_given", "wrong_code_given"}
