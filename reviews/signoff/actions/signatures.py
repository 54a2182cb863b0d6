"""Signs a filing, and checks who may."""

from django.db import transaction
from django.utils import timezone

from lineage_app.accounts.actions.passwords import require_password
from lineage_app.accounts.models import User
from lineage_app.core.errors import NotAllowed, WrongState
from lineage_app.core.work.actions import request_work
from lineage_app.core.work.hooks import flow
from lineage_app.findings.notifications.actions import notify
from lineage_app.graph.scope.models import ScopedRun
from lineage_app.journal import actions as journal
from reviews.filings.digests import faulty_blank_digests, filing_digest, line_digests, stored_line_digests
from reviews.filings.edits.actions import edits_for_signature
from reviews.filings.models import Filing, Freeze, LineProof, Progress
from reviews.filings.queries import lock_filing, require_unexpired, revision_entries
from reviews.filings.revisions import has_prepared
from reviews.filings.tasks.line_proofs import TRACE_FILING
from reviews.proposals.actions.proposals import lock_decisions
from reviews.signoff import queries
from reviews.signoff.blockers import blockers_of, wait_for_graph
from reviews.signoff.models import STATEMENTS, Meaning, Signature, SignedWaiver
from reviews.signoff.schedules import signoffs_in_force
from tieout_engine.text import counted

MAX_BLOCKERS_NAMED = 3


def sign_filing(filing: Filing, *, meaning: Meaning, password: str, digest: str = "", actor: User) -> Signature:
    """Signs a filing, which freezes it the first time. `digest` is that of the filing as the actor saw it."""
    actor.require(queries.ability_for(meaning))
    asked_at = timezone.now()
    require_password(actor, password)
    wait_for_graph(asked_at)  # what was acknowledged before the request counts
    # Worked out before the lock, which on SQLite keeps every event waiting.
    lines = line_digests(filing)
    with transaction.atomic():
        lock_decisions()
        filing = lock_filing(filing.pk)
        check_may_sign(filing, meaning, actor)
        if blockers := blockers_of(filing, asked_at):
            named = " ".join(f"{each.what}. {each.why}" for each in blockers[:MAX_BLOCKERS_NAMED])
            raise WrongState(f"It cannot be signed yet, because of {counted(len(blockers), 'item')}. {named}")
        if lines != stored_line_digests(filing):  # it has changed meanwhile
            lines = line_digests(filing)
        current = filing_digest(filing, lines)
        if digest and digest != current:
            raise WrongState("The filing has changed since you read it. Read it again, and then sign.")
        freeze, is_first = Freeze.objects.get_or_create(filing=filing, defaults={"digest": current})
        if freeze.digest != current:
            raise WrongState("The filing is not what was first signed. Its stored data has been altered.")
        if is_first:
            for rows in (
                LineProof.objects.filter(line__filing=filing),
                filing.lines,
                Filing.objects.filter(pk=filing.pk),
            ):
                rows.update(is_frozen=True)
            request_work(TRACE_FILING, filter(None, [filing.amends_id]))  # its findings close, now that it is replaced
        if filing.amends_id:
            flow.amendment_signed(filing, is_first=is_first)
        Progress.objects.filter(filing=filing).update(signed_as=meaning)
        signature = _record(filing, meaning, current, lines, actor)
        _notify_next_signers(signature)
    return signature


def check_may_sign(filing: Filing, meaning: Meaning, person: User) -> None:
    """Raises the reason why this person cannot give this signature. It does not look at the blockers."""
    person.require(queries.ability_for(meaning))
    require_unexpired(filing.pk)
    if earlier := filing.signatures.filter(made_by=person).first():
        raise NotAllowed(f"You have signed this filing as {earlier.meaning}. Each signature is another person's.")
    if meaning != Meaning.PREPARED and has_prepared(person, filing):
        did = "created" if filing.created_by_id == person.pk else "changed"
        raise NotAllowed(f"You {did} this filing, so others have to review and attest it.")
    if (expected := queries.next_meaning(filing)) is None:
        raise WrongState("This filing is attested, and takes no more signatures.")
    if meaning != expected:
        raise WrongState(f"The signatures go prepared, reviewed, attested. The next on this filing is {expected}.")


def _record(filing: Filing, meaning: Meaning, digest: str, lines: dict[str, str], actor: User) -> Signature:
    waivers = list(queries.waivers_on(filing))
    runs = ScopedRun.objects.filter(run__filing_runs__filing=filing)
    signed = {"meaning": meaning, "name": actor.signing_name, "statement": STATEMENTS[meaning], "digest": digest}
    made_at = timezone.now()
    rests_on = {
        "filing": filing.pk,
        "filing_entry": filing.entry_id,
        "revisions": list(revision_entries(filing).values_list("pk", flat=True)),
        "lines": lines,
        "waivers": {str(each.pk): each.proposal.digest for each in waivers},
        "approvals": dict(runs.values_list("run__run_id", "proposal_id")),
        **edits_for_signature(filing),
    }
    if blanks := faulty_blank_digests(filing):
        rests_on["blanks"] = blanks
    if signoffs := signoffs_in_force(filing):
        named = "schedule", "meaning", "name", "digest", "entry_id"
        rests_on["schedules"] = [{name: getattr(each, name) for name in named} for each in signoffs]
    entry_id = journal.record("filing_signed", signed | rests_on | {"made_at": made_at}, actor=actor, about=[filing])
    signature = filing.signatures.create(**signed, entry_id=entry_id, made_by=actor, made_at=made_at)
    SignedWaiver.objects.bulk_create(SignedWaiver(signature=signature, waiver=waiver) for waiver in waivers)
    return signature


def _notify_next_signers(signature: Signature) -> None:
    filing = signature.filing
    text = f"{filing} was signed as {signature.meaning} by {signature.name}."
    signers = queries.next_signers_among(User.objects.filter(is_active=True).order_by("username"), filing)
    notify("filing_signed", text, f"{filing.get_absolute_url()}/sign-off", signers or [filing.created_by])
