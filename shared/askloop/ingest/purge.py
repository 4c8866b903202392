"""Deletes a knowledge base: its name at once, and what it held afterwards."""

import time
from itertools import islice

from askloop.catalog.documents import all_documents, change_document, chores
from askloop.catalog.kbs import KnowledgeBase, kb_key, kb_partitions, missing_kb, raise_version
from askloop.catalog.pins import unindex_pins
from askloop.core import storage
from askloop.core.callers import Caller
from askloop.core.ports.records import Change, Delete, Key, Put
from askloop.core.services import Services
from askloop.core.tasks import Task, send
from askloop.ingest.chores import settle

_DELETED = "deleted-kbs"
_DOCUMENTS_A_STEP = 200
# The sweep looks again for this long, for uploads that were under way at the deletion.
_WATCH_SECONDS = 3600


def delete_kb(app: Services, caller: Caller, name: str) -> None:
    caller.require_admin()

    def consequences(before: KnowledgeBase | None, _: object) -> list[Change]:
        assert before
        return [raise_version(name), Put(Key(_DELETED, before.id), str(time.time()).encode())]

    deleted, _ = storage.update(app.records, kb_key(name), KnowledgeBase, lambda _: None, consequences)
    if deleted is None:
        raise missing_kb(name)
    send(app.queue, Task(name="purge", subject=deleted.id))


def purge(app: Services, task: Task) -> None:
    key = Key(_DELETED, task.subject)
    if not (note := app.records.get([key]).get(key)):
        return
    documents = list(islice(all_documents(app, task.subject), _DOCUMENTS_A_STEP))
    changes = (change_document(app, each.kb_id, each.name, lambda _: None) for each in documents)
    settle(app, [ref for change in changes for ref in chores(*change)])
    if documents:
        send(app.queue, task)
        return
    unindex_pins(app, task.subject)
    for partition in kb_partitions(task.subject):
        storage.clear(app.records, partition)
    if time.time() > float(note.body) + _WATCH_SECONDS:
        app.records.write(Delete(key))


def resume(app: Services) -> None:
    for note in storage.scan(app.records, _DELETED):
        send(app.queue, Task(name="purge", subject=note.key.name))
