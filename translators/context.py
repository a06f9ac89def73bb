"""What a translator is given, beside the text or the flow."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from flowkb.kb.catalogue.model import Catalogue
from flowkb.kb.catalogue.types import Type
from flowkb.kb.dictionary.lookup import Dictionary, dictionary_of
from flowkb.kb.passwords import without_passwords
from flowkb.relational.limits import Budget


@dataclass
class Context:
    """The settings of one translation, and what it has to tell the user."""

    catalogue: Catalogue
    #: The file that is read or written, as messages name it, and the folder that its paths start from.
    file: str
    folder: Path
    #: The values of parameters and variables.
    given: Mapping[str, str] = field(default_factory=dict)
    #: For SQL: its dialect, and a folder of files that are named for their tables.
    dialect: str | None = None
    tables: Path | None = None
    #: What the user should know of the translation, a sentence each.
    notes: list[str] = field(default_factory=list)
    #: The text of each further file that belongs beside the one that is written, by its name.
    beside: dict[str, str] = field(default_factory=dict)
    #: The folder that the catalogue's sources are named from.
    root: Path = Path()
    #: It gives the data type of one of the catalogue's types, if that has one. Only the reasoner can say.
    data_type_of: Callable[[Type], str | None] = lambda _type: None
    budget: Budget = field(default_factory=Budget)

    @cached_property
    def dictionary(self) -> Dictionary:
        return dictionary_of(self.catalogue.dictionary)

    @property
    def name(self) -> str:
        """The name that a flow takes from its file."""
        return Path(self.file).stem

    def note(self, sentence: str) -> None:
        """Tell the user this once, without any password that it has."""
        sentence = without_passwords(sentence)
        if sentence not in self.notes:
            self.notes.append(sentence)
