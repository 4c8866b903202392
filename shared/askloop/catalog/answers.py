"""One record per answer. It outlives the chunks, and shows only what its reader may still read."""

import zlib
from collections.abc import Iterable, Iterator, Sequence

from askloop.catalog.documents import Document, load_documents
from askloop.catalog.labels import access_labels, digest, kb_label
from askloop.catalog.scope import Scope, open_scope
from askloop.core.answers import AnswerRecord, Passage, Ranked, Related
from askloop.core.callers import Caller
from askloop.core.errors import NotFound
from askloop.core.ports.records import Item, Key, Put
from askloop.core.services import Services
from askloop.core.sources import Registered
from askloop.core.sources.common import DatabaseSource
from askloop.core.values import Value, is_id
from askloop.text.replies import WITHHELD

Origin = tuple[str, str, str]
"""A source's document: its knowledge base's id, its name and its id."""
SourceOrigin = tuple[str, str, str, bool]
"""The same of a live source, and whether the asker was held to its row scope."""


class Grounds(Value):
    """All that an answer drew on, and so all that its reader must still be able to read."""

    documents: list[Origin] = []
    sources: list[SourceOrigin] = []
    guards: list[tuple[str, ...]] = []
    """The access labels of each other thing."""

    @property
    def count(self) -> int:
        return len(self.documents) + len(self.sources) + len(self.guards)

    @classmethod
    def joined(cls, several: Sequence["Grounds"]) -> "Grounds":
        merged = {
            name: list(dict.fromkeys(each for part in several for each in getattr(part, name)))
            for name in cls.model_fields
        }
        return cls.model_validate(merged)


class StoredAnswer(Value):
    record: AnswerRecord
    grounds: Grounds = Grounds()
    traces: list[Key] = []
    """Other records that hold something of the question, to be erased with it."""


def origin_of(document: Document) -> Origin:
    return document.kb_id, document.name, document.id


def held_to_scope(caller: Caller, source: Registered) -> bool:
    exempt = source.settings.unscoped_roles if isinstance(source.settings, DatabaseSource) else []
    return not caller.admin and set(caller.roles).isdisjoint(exempt)


def answer_key(answer_id: str, part: str = "record") -> Key:
    # A partition each, so that no one partition takes all of the day's writes.
    return Key(f"answer:{answer_id}", part)


def asked_partitions(user: str) -> list[str]:
    """Where a user's answers are listed, for erasure. Many, since one user may be a whole back end."""
    return [f"asked:{digest(user)}:{shard:x}" for shard in range(16)]


def expiry_of(app: Services, record: AnswerRecord) -> float:
    return record.created + app.settings.retention.answer_days * 86_400


def recording(app: Services, stored: StoredAnswer) -> Iterator[Put]:
    record, expires = stored.record, expiry_of(app, stored.record)
    body = zlib.compress(stored.model_dump_json(exclude_defaults=True).encode(), 1)
    yield Put(answer_key(record.id), body, expires=expires)
    yield Put(Key(asked_partitions(record.user)[int(record.id[-1], 16)], record.id), b"1", expires=expires)


def unpack(item: Item) -> StoredAnswer:
    return StoredAnswer.model_validate_json(zlib.decompress(item.body))


def load_answers(app: Services, ids: Iterable[str]) -> dict[str, StoredAnswer]:
    found = map(unpack, app.records.get(answer_key(each) for each in ids if is_id(each)).values())
    return {stored.record.id: stored for stored in found}


def own_answer(app: Services, caller: Caller, answer_id: str, *, or_admin: bool = False) -> StoredAnswer:
    stored = load_answers(app, [answer_id]).get(answer_id)
    if not stored or not (stored.record.user == caller.user or (or_admin and caller.admin)):
        raise NotFound("There is no answer with this id.")
    return stored


def get_answer(app: Services, caller: Caller, answer_id: str) -> AnswerRecord:
    return as_readable(app, caller, [own_answer(app, caller, answer_id, or_admin=True)])[0]


def as_readable(app: Services, caller: Caller, answers: Sequence[StoredAnswer]) -> list[AnswerRecord]:
    if caller.admin or not answers:
        return [stored.record for stored in answers]
    scope = open_scope(app, caller, [])
    kb_ids = {kb.name: kb.id for kb in scope.kbs.values()}
    names = {(kb_id, name) for stored in answers for kb_id, name, _ in stored.grounds.documents}
    for record in (stored.record for stored in answers):
        named: list[Ranked | Related] = [*record.trace.candidates, *record.related]
        names |= {(kb_ids[each.kb], each.document) for each in named if each.kb in kb_ids}
    readable = {key: each.id for key, each in load_documents(app, names).items() if scope.admits(each)}
    return [_redacted(stored, scope, kb_ids, readable) for stored in answers]


def _redacted(
    stored: StoredAnswer, scope: Scope, kb_ids: dict[str, str], readable: dict[tuple[str, str], str]
) -> AnswerRecord:
    def shown(each: Passage | Ranked | Related) -> bool:
        return (kb_ids.get(each.kb, ""), each.document) in readable

    record, trace = stored.record, stored.record.trace
    trace = trace.but(candidates=list(filter(shown, trace.candidates)))
    record = record.but(related=list(filter(shown, record.related)), trace=trace)
    guarded = all(map(scope.may_read, stored.grounds.guards)) and all(
        _open_to(scope, each) for each in stored.grounds.sources
    )
    if guarded and all(
        readable.get((kb_id, name)) == document_id or scope.may_read([kb_label(kb_id)])
        for kb_id, name, document_id in stored.grounds.documents
    ):
        return record
    bare = trace.but(evidence=[], calls=[], spans=[], understanding=None)
    return record.but(
        answer=WITHHELD.to(record.question), citations=[], notices=[], withheld=True, trace=bare
    )


def _open_to(scope: Scope, origin: SourceOrigin) -> bool:
    kb_id, name, source_id, was_scoped = origin
    source = scope.kbs[kb_id].sources.get(name) if kb_id in scope.kbs else None
    if source is None or source.id != source_id:
        return scope.may_read([kb_label(kb_id)])
    readable = scope.may_read(access_labels(kb_id, source.settings.readers))
    return readable and (was_scoped or not held_to_scope(scope.caller, source))
