"""A user's conversations: an item for each turn, and one that lists the conversation."""

from collections.abc import Iterator

from askloop.catalog.answers import Grounds, as_readable, load_answers
from askloop.catalog.labels import digest
from askloop.core import storage
from askloop.core.answers import AnswerRecord
from askloop.core.callers import Caller
from askloop.core.conversations import Conversation, Exchange, Turn
from askloop.core.errors import NotFound
from askloop.core.ports.records import Delete, Key, Put
from askloop.core.services import Services
from askloop.core.values import Page

_TURNS = 5
"""Ten messages."""
_TITLE_CHARACTERS = 80
_MOST_INHERITED = 200


def _listing(user: str) -> str:
    return f"conversations:{digest(user)}"


def _turns(user: str, conversation: str) -> str:
    return f"turns:{digest(user)}:{digest(conversation)}"


def recent_turns(app: Services, caller: Caller, conversation: str | None) -> list[Turn]:
    """Oldest first."""
    if conversation is None:
        return []
    items = app.records.query(_turns(caller.user, conversation), limit=_TURNS, reverse=True)
    return [Turn.model_validate_json(item.body) for item in reversed(items)]


def with_answers(app: Services, caller: Caller, turns: list[Turn]) -> tuple[list[Exchange], Grounds]:
    """The turns with those answers that the caller may still read, and what those drew on."""
    stored = load_answers(app, (turn.answer_id for turn in turns))
    texts, inherited = dict[str, str](), Grounds()
    for each in sorted(
        as_readable(app, caller, list(stored.values())), key=lambda each: each.id, reverse=True
    ):
        # The next answer must record all that these drew on. Past the limit, one is left out instead.
        joined = Grounds.joined([inherited, stored[each.id].grounds])
        if not each.withheld and joined.count <= _MOST_INHERITED:
            texts[each.id], inherited = each.answer, joined
    # A rewrite may repeat what a withheld answer said.
    exchanges = [
        Exchange(**vars(turn), answer=texts[turn.answer_id])
        if turn.answer_id in texts
        else Exchange(**vars(turn.but(standalone=turn.question)))
        for turn in turns
    ]
    return exchanges, inherited


def adding_turn(app: Services, record: AnswerRecord, earlier: list[Turn]) -> Iterator[Put]:
    if (conversation := record.conversation) is None:
        return
    expires = record.created + app.settings.retention.conversation_days * 86_400
    turn = Turn(
        answer_id=record.id, question=record.question, standalone=record.standalone, depth=record.depth
    )
    yield Put(Key(_turns(record.user, conversation), record.id), storage.encode(turn), expires=expires)
    title = (earlier[0].question if earlier else record.question)[:_TITLE_CHARACTERS]
    listed = Conversation(id=conversation, title=title, updated=record.created)
    yield Put(Key(_listing(record.user), conversation), storage.encode(listed), expires=expires)


def list_conversations(app: Services, caller: Caller, cursor: str | None, limit: int) -> Page[Conversation]:
    return storage.page(
        app.records, _listing(caller.user), Conversation.model_validate_json, cursor, limit, reverse=True
    )


def list_turns(
    app: Services, caller: Caller, conversation: str, cursor: str | None, limit: int
) -> Page[AnswerRecord]:
    turns = storage.page(
        app.records, _turns(caller.user, conversation), Turn.model_validate_json, cursor, limit
    )
    if not turns.items and not cursor:
        raise _missing()
    stored = load_answers(app, (turn.answer_id for turn in turns.items))
    return Page(items=as_readable(app, caller, [stored[id_] for id_ in sorted(stored)]), next=turns.next)


def delete_conversation(app: Services, caller: Caller, conversation: str) -> None:
    key = Key(_listing(caller.user), conversation)
    if not app.records.get([key]):
        raise _missing()
    storage.clear(app.records, _turns(caller.user, conversation))
    app.records.write(Delete(key))


def erase_conversations(app: Services, user: str, limit: int) -> bool:
    """Returns whether there were any."""
    listed = app.records.query(_listing(user), limit=limit)
    for item in listed:
        storage.clear(app.records, _turns(user, item.key.name))
        app.records.write(Delete(item.key))
    return bool(listed)


def _missing() -> NotFound:
    return NotFound("You have no conversation with this id.")
