from typing import ClassVar

from django.contrib.auth.base_user import AbstractBaseUser, BaseUserManager
from django.contrib.auth.validators import ASCIIUsernameValidator
from django.db import models
from django.db.models.functions import Lower
from django.urls import reverse
from django.utils import timezone
from simple_history.models import HistoricalRecords

from lineage_app.accounts.roles import Ability, Role
from lineage_app.common.errors import NotAllowed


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

    objects: ClassVar[UserManager] = UserManager()
    history = HistoricalRecords(excluded_fields=["password", "last_login"])

    USERNAME_FIELD = "username"

    class Meta:
        constraints = [models.UniqueConstraint(Lower("username"), name="usernames_differ_by_more_than_case")]

    def get_absolute_url(self) -> str:
        return reverse("person", args=[self.pk])

    def can(self, ability: Ability) -> bool:
        return self.is_active and any(role in self.roles for role in ability.held_by)

    def require(self, ability: Ability) -> None:
        if not self.can(ability):
            raise NotAllowed(ability.refusal)

    def require_password(self, password: str) -> None:
        """Call it before a transaction, since hashing is slow on purpose."""
        if not self.check_password(password):
            raise NotAllowed("That is not your password.", field="password")

    def goes_by(self, name: str) -> bool:
        return bool(name) and name.casefold() in map(str.casefold, (self.username, self.full_name, self.email))

    @property
    def signing_name(self) -> str:
        return f"{self.full_name} ({self.username})" if self.full_name else self.username

    def require_clearance(self) -> None:
        if not self.is_cleared:
            raise NotAllowed("To unmask personal data you have to be cleared for it. An admin can clear you.")

    @property
    def may(self) -> dict[str, bool]:
        """For templates: `user.may.read_rows`."""
        return {ability.name.lower(): self.can(ability) for ability in Ability}

    @property
    def role_names(self) -> str:
        return ", ".join(role.label for role in Role if role in self.roles)


class Token(models.Model):
    """Only the hash is kept. The secret is 256 random bits, so a fast hash is enough."""

    user = models.ForeignKey(User, models.PROTECT, related_name="tokens")
    label = models.CharField(max_length=100, blank=True)
    secret_sha256 = models.CharField(max_length=64, unique=True)
    last_characters = models.CharField(max_length=4)
    created_at = models.DateTimeField(default=timezone.now)
    revoked_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return f"{self.label or 'token'} (…{self.last_characters})"
