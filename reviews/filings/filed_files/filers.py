"""Checks that a file is the entity's own. A regulator and a pipeline can have different names for one bank."""

import re
from functools import cached_property

from lineage_app.formats.filed_files.statements import loose_name
from lineage_app.formats.filed_files.values import Reading
from lineage_app.formats.tables.files import AmbiguousFile
from reviews.entities.models import Entity
from reviews.filings.filed_files.models import FiledFile
from reviews.filings.models import Filing
from tieout_engine.text import quoted


class Filers:
    """Matches the filer that a file names with an entity, by what earlier filings show."""

    @cached_property
    def entities(self) -> dict[str, str]:
        """Returns every entity that has filed, by its `loose_name`."""
        return {
            loose_name(name): name for name in Filing.objects.order_by().values_list("entity", flat=True).distinct()
        }

    @cached_property
    def filed_under(self) -> dict[str, str]:
        """Returns, by a filer's `loose_name`, the entity with that regulator's id, or else that of its last file."""
        files = FiledFile.objects.exclude(filer="").order_by("pk").values_list("filer", "filing__entity")
        registered = Entity.objects.exclude(regulator_id="").values_list("regulator_id", "code")
        return {loose_name(filer): entity for filer, entity in (*files, *registered)}

    def names_of(self, entity: str) -> list[str]:
        """Returns the names that an entity may have in a file."""
        return [entity, *(filer for filer, its in self.filed_under.items() if its == entity)] if entity else []

    def entity_of(self, filer: str) -> str:
        return self.filed_under.get(key := loose_name(filer)) or self.entities.get(key, filer)

    def require_entity(self, reading: Reading, entity: str, *, is_confirmed: bool) -> None:
        """Raises AmbiguousFile if the file names someone else. `is_confirmed` says that the user named its filer."""
        filer, own = reading.filer, set(map(loose_name, self.names_of(entity)))
        if not filer:
            self._require_no_other_title(reading, entity)
        if not filer or loose_name(filer) in own:
            return
        is_number = loose_name(filer).isdigit()
        mismatch = f"The file is for {quoted(filer)}, and not for {quoted(entity)}."
        if loose_name(filer) in self.entities and not is_number:
            raise AmbiguousFile({"entity": mismatch})
        # A regulator's number says nothing against a pipeline's name, until either has been filed with another.
        is_new_number = is_number and not any(name.isdigit() for name in own) and self.entity_of(filer) == filer
        if not is_confirmed and not (is_new_number and loose_name(filer) not in self.entities):
            raise AmbiguousFile({"filer": f"{mismatch} If they are the same, give {quoted(filer)} as the filer."})

    def _require_no_other_title(self, reading: Reading, entity: str) -> None:
        titles = "\n".join(reading.titles)
        # An entity that is named with an ordinary word, such as "bank", could be in any title.
        others = [name for name in self.entities.values() if not name.isalpha() and not name.isdigit()]
        named = [name for name in [entity, *others] if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", titles, re.I)]
        if named and named[0] != entity:
            raise AmbiguousFile({"entity": f"The file's title names {quoted(named[0])}, and not {quoted(entity)}."})
