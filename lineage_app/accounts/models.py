from datetime import date
from enum import Enum, auto
from typing import ClassVar, NamedTuple, Self

import msgspec
from django.conf import settings
from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import ASCIIUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.text import capfirst
from simple_history.models import HistoricalRecords

from lineage_app.accounts.roles import GUARDED_ROLES, Ability, Role
from lineage_app.core.database.models import BaseModel, HasPage
from lineage_app.core.errors import NotAllowed


class Limit(NamedTuple):
    """What an auditor's access is limited to. Each part that is empty limits nothing."""

    entities: list[str]
    first_period: date | None
    last_period: date | None
    last_day: date | None

    def __str__(self) -> str:
        ends = [f"{word} {day}" for word, day in (("from", self.first_period), ("to", self.last_period)) if day]
        periods = ends and f"periods {' '.join(ends)}"
        parts = [", ".join(self.entities), periods, self.last_day and f"until the end of {self.last_day}"]
        return "; ".join(str(part) for part in parts if part)

    def is_within(self, other: "Limit") -> bool:
        return (
            (not other.entities or set() < set(self.entities) <= set(other.entities))
            and (self.first_period or date.min) >= (other.first_period or date.min)
            and (self.last_period or date.max) <= (other.last_period or date.max)
            and (self.last_day or date.max) <= (other.last_day or date.max)
        )


class UserManager(BaseUserManager["User"]):
    def get_by_natural_key(self, username: str | None) -> "User":
        return self.get(username__iexact=username)

    def able_to(self, ability: Ability) -> list["User"]:
        return [user for user in self.filter(is_active=True).order_by("username") if user.can(ability)]


class User(AbstractBaseUser):
    """A person, or a pipeline's account. There is no superuser: roles are all that anyone has."""

    username = models.CharField(max_length=150, unique=True, validators=[ASCIIUsernameValidator()])
    full_name = models.CharField(max_length=200, blank=True)
    email = models.EmailField(blank=True)
    roles = models.JSONField(default=list)
    is_active = models.BooleanField(default=True)
    # May unmask columns tagged `pii`, in the rows that their roles let them see.
    is_cleared = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    uses_sso = models.BooleanField(default=False)
    # When a sign-in at the provider left the account deactivated, for an admin to limit and let in.
    waiting_since = models.DateTimeField(null=True, blank=True)
    # An admin who chose a password may hold the account still, however often that has been changed since.
    password_set_by = models.ForeignKey("self", models.PROTECT, null=True, blank=True, related_name="+")

    # Raised to end all of the account's sessions.
    session_generation = models.PositiveIntegerField(default=0)

    # The parts of `limit`.
    entities = models.JSONField(default=list, blank=True)
    first_period = models.DateField(null=True, blank=True)
    last_period = models.DateField(null=True, blank=True)
    last_day = models.DateField(null=True, blank=True)
    # Not stored: those of the token that this request came with, if it is limited.
    namespaces: tuple[str, ...] = ()

    objects: ClassVar[UserManager] = UserManager()
    history = HistoricalRecords(excluded_fields=["password", "last_login", "session_generation", "waiting_since"])

    USERNAME_FIELD = "username"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="usernames_differ_by_more_than_case")]

    def get_absolute_url(self) -> str:
        return reverse("person", args=[self.pk])

    def get_session_auth_hash(self) -> str:
        of_password = super().get_session_auth_hash()
        if not self.session_generation:
            return of_password
        return salted_hmac("sessions", f"{of_password} {self.session_generation}", algorithm="sha256").hexdigest()

    def can(self, ability: Ability) -> bool:
        return not self.why_not(ability)

    def require(self, ability: Ability) -> Self:
        """Returns the user if they have the ability, and otherwise raises NotAllowed."""
        if reason := self.why_not(ability):
            raise NotAllowed(reason)
        return self

    def why_not(self, ability: Ability) -> str:
        """Returns why the user lacks the ability, or "" if they have it."""
        # Under a limit no other role counts, however it was come by.
        is_beyond_limit = self.is_limited and Role.AUDITOR not in ability.held_by
        if is_beyond_limit or not self.has_access or set(self.roles).isdisjoint(ability.held_by):
            return ability.refusal
        if ability is Ability.UNMASK and not self.is_cleared:
            return "To unmask personal data you have to be cleared for it. An admin can clear you."
        return ""

    @property
    def is_guarded(self) -> bool:
        """Whether they have a role that is given only with a second person."""
        return not GUARDED_ROLES.isdisjoint(self.roles)

    def goes_by(self, name: str) -> bool:
        return bool(name) and name.casefold() in map(str.casefold, (self.username, self.full_name, self.email))

    @property
    def signing_name(self) -> str:
        return f"{self.full_name} ({self.username})" if self.full_name else self.username

    @property
    def is_limited(self) -> bool:
        """Whether they see only some entities or periods. A last day alone hides nothing."""
        return bool(self.entities or self.first_period or self.last_period)

    @property
    def has_expired(self) -> bool:
        return self.last_day is not None and self.last_day < timezone.localdate()

    @property
    def has_access(self) -> bool:
        return self.is_active and not self.has_expired

    @property
    def awaits_access(self) -> bool:
        return not self.is_active and self.waiting_since is not None

    @property
    def has_lapsed(self) -> bool:
        """Whether the provider has not vouched for this person lately. Nothing tells Tieout when someone leaves."""
        return self.uses_sso and (self.last_login or self.created_at) + settings.TIEOUT_OIDC_LAPSE < timezone.now()

    @property
    def periods(self) -> tuple[date, date]:
        return self.first_period or date.min, self.last_period or date.max

    def covers(self, entity: str, period: date) -> bool:
        first, last = self.periods
        return first <= period <= last and (not self.entities or entity in self.entities)

    @property
    def limit(self) -> Limit:
        return Limit(self.entities, self.first_period, self.last_period, self.last_day)

    @property
    def limit_in_words(self) -> str:
        return str(self.limit)

    @property
    def role_names(self) -> str:
        return ", ".join(role.label for role in Role if role in self.roles)


class Token(models.Model):
    """An API token. Only its hash is kept, and a fast one is enough for 256 random bits."""

    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    label = models.CharField(max_length=100, blank=True)
    secret_sha256 = models.CharField(max_length=64, unique=True)
    last_characters = models.CharField(max_length=4)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)
    expires_at = models.DateTimeField(null=True)
    namespaces = models.JSONField(default=list, help_text="Where it can write. Empty for anywhere.")

    def __str__(self) -> str:
        return f"{self.label or 'token'} (…{self.last_characters})"

    @property
    def has_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class Lockout(BaseModel):
    """The wrong attempts on one account. Codes are counted apart, so a known password buys no more guesses."""

    user = models.OneToOneField(User, models.PROTECT, primary_key=True)
    wrong_passwords = models.PositiveIntegerField(default=0)
    locked_until = models.DateTimeField(null=True)
    wrong_codes = models.PositiveIntegerField(default=0)
    unlocked_at = models.DateTimeField(null=True)

    @property
    def is_locked(self) -> bool:
        return self.locked_until is not None and timezone.now() < self.locked_until


class AddressLockout(BaseModel):
    """The attempts to sign in to one account from one address."""

    user = models.ForeignKey(User, models.PROTECT, related_name="address_lockouts", db_index=False)
    address = models.CharField(max_length=50)
    wrong_passwords = models.PositiveIntegerField(default=0)
    locked_until = models.DateTimeField(null=True)
    last_wrong_at = models.DateTimeField(null=True)
    is_known = models.BooleanField(default=False, help_text="The right password has come from here.")

    class Meta:
        constraints = [models.UniqueConstraint("user", "address", name="one_lockout_an_address")]

    @property
    def is_locked(self) -> bool:
        return self.locked_until is not None and timezone.now() < self.locked_until


class Authenticator(BaseModel):
    """A TOTP app that a local account has enrolled."""

    user = models.OneToOneField(User, models.PROTECT, primary_key=True)
    encrypted_secret = models.TextField()
    last_step = models.BigIntegerField()  # no code of this step or an earlier one is taken again
    recovery_sha256s = models.JSONField(default=list)
    created_at = models.DateTimeField(default=timezone.now)


class Identity(models.Model):
    """Who an account is at the OIDC provider. Names and addresses can be reassigned there, and a subject cannot."""

    user = models.OneToOneField(User, models.PROTECT, primary_key=True)
    issuer = models.CharField(max_length=500)
    subject = models.CharField(max_length=255)
    last_auth_time = models.BigIntegerField(default=0)  # by the provider's clock

    class Meta:
        constraints = [models.UniqueConstraint("issuer", "subject", name="one_account_for_an_identity")]

    def __str__(self) -> str:
        return f"{self.subject} at {self.issuer}"


class AccessRequest(HasPage, models.Model):
    """A change of access that waits for a second person. It is never edited, only replaced."""

    class Topic(Enum):
        """What a request is about. An account can have one open request on each topic."""

        ACCOUNT = auto()
        LIMIT = auto()
        RESET = auto()

    class State(models.TextChoices):
        ASKED = "asked", "Awaiting a second person"
        CONFIRMED = "confirmed", "Awaiting activation"
        DONE = "done"
        REFUSED = "refused"
        WITHDRAWN = "withdrawn"

    OPEN = (State.ASKED, State.CONFIRMED)

    user = models.ForeignKey(User, models.PROTECT, related_name="access_requests")
    # A `limit`, or any of `roles` to add, `full_name`, `email` and `is_cleared`. Empty for a reset.
    changes = models.JSONField(default=dict)
    password = models.CharField(max_length=128, blank=True)  # for a reset: the hash of the one that the admin chose
    state = models.CharField(max_length=10, choices=State, default=State.ASKED)
    asked_by = models.ForeignKey(User, models.PROTECT, related_name="+")
    asked_at = models.DateTimeField(default=timezone.now)
    lapses_at = models.DateTimeField()
    answered_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    code_sha256 = models.CharField(max_length=64, blank=True)

    def __str__(self) -> str:
        return f"access request {self.pk}"

    @property
    def is_open(self) -> bool:
        return self.state in self.OPEN and timezone.now() < self.lapses_at

    @property
    def topic(self) -> Topic:
        if "limit" in self.changes:
            return self.Topic.LIMIT
        return self.Topic.ACCOUNT if self.changes else self.Topic.RESET

    @property
    def limit(self) -> Limit:
        return msgspec.convert(self.changes["limit"], Limit)

    @property
    def standing(self) -> str:
        return "Lapsed" if self.state in self.OPEN and not self.is_open else self.get_state_display()

    @property
    def summary(self) -> str:
        if self.topic is self.Topic.LIMIT:
            return f"Widen the limit to {self.limit}" if str(self.limit) else "Lift the limit"
        parts = [f"give the {Role(role).label.lower()} role" for role in self.changes.get("roles", ())]
        parts += ["clear them to unmask personal data"] if "is_cleared" in self.changes else []
        labels = {"full_name": "name", "email": "e-mail address"}
        parts += [
            f"change the {text} to “{self.changes[name]}”" for name, text in labels.items() if name in self.changes
        ]
        return capfirst(", ".join(parts) or "reset the password, authenticator and tokens")
