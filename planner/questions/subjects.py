"""From a name such as `city@office@manager` to a subject: a type, its roles, and a label of its own."""

from collections.abc import Callable, Iterable

from flowkb.kb.catalogue.model import PE, Parameter
from flowkb.kb.catalogue.names import fold
from flowkb.kb.catalogue.output_index import possible_givers
from flowkb.kb.catalogue.types import Type, substitute, type_from_text, type_text
from flowkb.kb.errors import InputError, did_you_mean, listing, near_spellings
from flowkb.kb.sources.source import BUILT_IN
from flowkb.kb.vocabulary import local_name
from flowkb.planner.knowledge import Knowledge
from flowkb.planner.questions.model import Role, Subject
from flowkb.planner.request import PEOutput, as_label

#: How many roles a subject may have.
MOST_ROLES = 8
#: How many at signs the label of one type or field may have, if roles are to be told from it.
_MOST_AT_SIGNS = 3


class SubjectTable:
    """The subjects and roles of one question. Two spellings of the same one give the same label."""

    def __init__(self, knowledge: Knowledge, have: Iterable[Parameter] = ()) -> None:
        self._catalogue = knowledge.catalogue
        self._names = knowledge.names
        self._subsumption = knowledge.subsumption
        self._have = tuple(have)
        self.by_label: dict[str, Subject] = {}
        #: The label for each text that has been read.
        self.labels: dict[str, str] = {}
        self._roles: list[Role] = []
        #: The outputs with each folded label. In a warehouse, hundreds of tables may share one.
        self._labelled: dict[str, dict[PEOutput, Type]] = {}

    def is_subject(self, text: str) -> bool:
        """Whether the text is a type, with or without roles. It adds nothing to the table."""
        type_name, *role_names = self._parts(text)
        return self._is_type(type_name) and all(map(self._is_role, role_names))

    def read(self, text: str) -> Subject:
        """The subject that is written `type`, `type@role`, `type@role@role` and so on."""
        if text in self.labels:
            return self.by_label[self.labels[text]]
        type_name, *role_names = self._parts(text)
        subject_type = self._names.resolve_type(type_name)
        if len(role_names) > MOST_ROLES:
            raise InputError(f"roles nest {MOST_ROLES} deep at most.")
        subject = self.add(subject_type, tuple(map(self._role, reversed(role_names))))
        self.labels[text] = subject.label
        return subject

    def add(self, subject_type: Type, roles: tuple[Role, ...] = ()) -> Subject:
        """The subject of this type and these roles, which is added if it is new."""
        suffix = "".join(f"@{role.name}" for role in reversed(roles))
        roles = self._with_implied_role(subject_type, roles)
        for subject in self.by_label.values():
            if subject.type == subject_type and subject.roles == roles:
                return subject
        name = as_label(type_text(subject_type, local_name))
        while name + suffix in self.by_label:
            name += "_2"
        subject = Subject(name + suffix, subject_type, roles)
        self.by_label[subject.label] = subject
        return subject

    def type_without_roles(self, text: str) -> Type | None:
        """The type, if the text is one and has no role."""
        return self._names.resolve_type(text) if self._is_type(text) else None

    def is_given(self, text: str) -> bool:
        """Whether the text is a subject of a type that some PE gives, or that the user has."""
        if not self.is_subject(text):
            return False
        type_name, *_ = self._parts(text)
        return self.is_given_by(lambda _: True, self._names.resolve_type(type_name))

    def is_given_by(self, counts: Callable[[PE], bool], wanted: Type) -> bool:
        """Whether a PE that counts has an output of the type, or the user has such a field."""
        pes = [self._catalogue.pes[iri] for iri in possible_givers(self._catalogue, Parameter("", (wanted,)))]
        fields = (*self._have, *_outputs_of(filter(counts, pes)).values())
        return any(self.is_of_type(field, wanted) for field in fields)

    def is_of_type(self, output: Parameter, wanted: Type) -> bool:
        return any(self._subsumption.is_subtype(substitute(given, {}), wanted) for given in output.alternatives)

    def _with_implied_role(self, subject_type: Type, roles: tuple[Role, ...]) -> tuple[Role, ...]:
        """The roles, and last the type's fk:through, unless that is written there already."""
        for traits in self._catalogue.traits_of(subject_type):
            if traits.through and not (roles and roles[-1].type == (traits.through,)):
                return (*roles, Role(as_label(local_name(traits.through)), (traits.through,)))
        return roles

    def _parts(self, text: str) -> list[str]:
        """The name of the type, and then those of its roles. A label may have an @ in it."""
        if "@" not in text or self._is_type(text):
            return [text]
        pieces = text.split("@", (MOST_ROLES + 1) * (_MOST_AT_SIGNS + 1))
        parts: list[str] = []
        while pieces:
            is_known = self._is_role if parts else self._is_type
            length = min(len(pieces), _MOST_AT_SIGNS + 1)
            while length > 1 and not is_known("@".join(pieces[:length]).strip()):
                length -= 1
            parts.append("@".join(pieces[:length]).strip())
            pieces = pieces[length:]
        return parts

    def _is_type(self, text: str) -> bool:
        """Whether the text is made of the names of types. It is quick, since it looks for no near spelling."""

        def known(name: str) -> str:
            if not self._names_a_type(name) and name not in ("anything", "owl:Thing"):
                raise InputError(f"No type is called {name!r}.")
            return name

        try:
            type_from_text(text, known, self._names_a_type)
        except InputError:
            return False
        return True

    def _names_a_type(self, text: str) -> bool:
        return bool(self._names.candidates(text, "type"))

    def _is_role(self, text: str) -> bool:
        return bool(self._names_a_type(text) or self._sources_named(text) or self._fields_named(text))

    def _role(self, text: str) -> Role:
        """The role, with a name that no other has."""
        role = self._resolve_role(text)
        for known in self._roles:
            if known._replace(name=role.name) == role:
                return known
        while any(known.name == role.name for known in self._roles):
            role = role._replace(name=f"{role.name}_2")
        self._roles.append(role)
        return role

    def _resolve_role(self, text: str) -> Role:
        """A role is the first of these: a type that the user's PEs give, a field's label, a source, any other type.

        Among fields and sources, what the user has registered wins over the standard catalogue.
        """
        types = self._names.candidates(text, "type")
        if any(self.is_given_by(lambda pe: not self._is_standard(pe.iri), (iri,)) for iri in types):
            return self._role_of_type(text)

        fields = self._fields_named(text)
        sources = self._sources_named(text)
        field_types = set(fields.values())
        is_users_source = not all(map(self._is_standard, sources))
        is_users_field = not all(self._is_standard(output.pe) for output in fields)
        if len(field_types) == 1 and (is_users_field or not is_users_source):
            return Role(as_label(text), field_types.pop(), frozenset(fields))
        if sources:
            source = sources[0] if len(sources) == 1 else self._names.resolve(text, "pe")
            return Role(as_label(local_name(source)), source=source)
        if fields and (is_users_field or all(map(self._is_standard, types))):
            spellings = [f"{self._names.short(output.pe)}.{output.label}" for output in fields]
            raise InputError(f"the role {text!r} is ambiguous. Write {listing(spellings, 'or')}.")
        if types:
            return self._role_of_type(text)
        raise self._unknown_role(text)

    def _role_of_type(self, text: str) -> Role:
        return Role(as_label(local_name(text)), self._names.resolve_type(text))

    def _unknown_role(self, text: str) -> InputError:
        pes: Iterable[PE] = self._catalogue.pes.values()
        pe_name, _, label = text.rpartition(".")
        if pe_name:
            pes = [self._catalogue.pes[self._names.resolve(pe_name, "pe")]]
        labels = {output.label for output in _outputs_of(pes)}
        sources = [self._names.short(iri) for iri in self._catalogue.source_pes]
        near = [*self._names.near(text, "type"), *near_spellings(label, labels), *near_spellings(text, sources)]
        hint = did_you_mean(dict.fromkeys(near))
        return InputError(f"a role is a type, a field's label or a source, and none is called {text!r}.{hint}")

    def _sources_named(self, text: str) -> list[str]:
        return [iri for iri in self._names.candidates(text, "pe") if self._catalogue.pes[iri].is_source]

    def _fields_named(self, text: str) -> dict[PEOutput, Type]:
        """The type of each output that is called `label` or `pe.label`: of the user's own PEs, if any has one."""
        fields = self._fields_labelled(text)
        pe_name, _, label = text.rpartition(".")
        if pe_name and (pes := self._names.candidates(pe_name, "pe")):
            labelled = self._fields_labelled(label)
            fields = {output: labelled[output] for output in labelled if output.pe in pes} or fields
        users_own = {output: fields[output] for output in fields if not self._is_standard(output.pe)}
        return users_own or fields

    def _fields_labelled(self, label: str) -> dict[PEOutput, Type]:
        folded = fold(label)
        if folded not in self._labelled:
            self._labelled[folded] = {}
            for iri in self._catalogue.outputs.labelled.get(folded, ()):
                for output, parameter in _outputs_of([self._catalogue.pes[iri]]).items():
                    if fold(output.label) == folded:
                        self._labelled[folded][output] = substitute(parameter.alternatives[0], {})
        return self._labelled[folded]

    def _is_standard(self, iri: str) -> bool:
        return self._catalogue.terms[iri].source.startswith(BUILT_IN)


def _outputs_of(pes: Iterable[PE]) -> dict[PEOutput, Parameter]:
    outputs = {}
    for pe in pes:
        for port in pe.ports:
            for parameter in port.parameters:
                outputs[PEOutput(pe.iri, parameter.label)] = parameter
    return outputs
