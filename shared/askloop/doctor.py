"""Checks each thing that the service depends on, and says how to mend it."""

from collections.abc import Callable, Iterator

from askloop.catalog.indexes import active_embedder, load_indexes
from askloop.catalog.kbs import all_kbs, document_counts
from askloop.core.callers import Caller
from askloop.core.catalog import Checkup, Finding
from askloop.core.conditions import All
from askloop.core.deadline import Deadline
from askloop.core.errors import AskloopError, Misconfigured
from askloop.core.ports.chat import ChatMessage, ChatModel, Prompt
from askloop.core.ports.models import Reranker
from askloop.core.ports.records import Key, Put
from askloop.core.services import Services
from askloop.llm.output import complete

_CHAT_SECONDS = 20
_MODELS = (
    "Check [models] in the settings. The first run needs Hugging Face, or a mirror named by HF_ENDPOINT."
)
_STORES = "Check the data folder's free space and permissions or, on AWS, the function's role."


def check(app: Services, caller: Caller) -> Checkup:
    caller.require_admin()
    started = [app.threads.submit(_finding, *each) for each in _checks(app)]
    return Checkup(findings=[each.result() for each in started])


def _checks(app: Services) -> Iterator[tuple[str, Callable[[], str], str]]:
    yield "records", lambda: _records(app), _STORES
    yield "embedder", lambda: _embedder(app), _MODELS
    yield "reranker", lambda: _reranker(app.reranker), _MODELS
    if remote := app.remote_reranker:
        yield (
            "remote reranker",
            lambda: _reranker(remote),
            "Check [models.reranker_api], and that the server runs.",
        )
    yield "index", lambda: _index(app), "Run `askloop reindex`, which rebuilds it from the stored files."
    yield (
        "documents",
        lambda: _documents(app),
        "See `askloop docs list --kb KB`, then `askloop retry --failed`.",
    )
    yield (
        "chat model",
        lambda: _chat(app.chat),
        "Check base_url, model and api_key under [chat], and that the server runs.",
    )


def _finding(name: str, probe: Callable[[], str], remedy: str) -> Finding:
    try:
        return Finding(name=name, ok=True, detail=probe())
    except AskloopError as error:
        return Finding(name=name, ok=False, detail=str(error), remedy=remedy)


def _records(app: Services) -> str:
    app.records.write(Put(Key("doctor", "probe"), b"1"))
    return f"{len(all_kbs(app))} knowledge bases"


def _embedder(app: Services) -> str:
    embedder = active_embedder(app)
    return f"{embedder.identity}, {len(embedder.embed_query('test'))} dimensions"


def _reranker(reranker: Reranker) -> str:
    right, wrong = reranker.score("When does the shop open?", ["The shop opens at nine.", "Owls hunt mice."])
    if right <= wrong:
        raise Misconfigured(f"{reranker.identity} prefers an irrelevant passage to a relevant one.")
    return reranker.identity


def _index(app: Services) -> str:
    if not any(document_counts(app, kb.id).ready for kb in all_kbs(app)):
        return "empty; add documents with `askloop sync`"
    index = app.index(load_indexes(app).active.name)
    if not index.search([], active_embedder(app).embed_query("test"), All(()), 1).semantic:
        raise Misconfigured("Documents are ready, but the index holds nothing.")
    return "answers"


def _documents(app: Services) -> str:
    counts = {kb.name: document_counts(app, kb.id) for kb in all_kbs(app)}
    if failed := [f"{each.failed} in {name}" for name, each in counts.items() if each.failed]:
        raise Misconfigured(f"Failed: {', '.join(failed)}.")
    ready, pending = (sum(getattr(each, state) for each in counts.values()) for state in ("ready", "pending"))
    return f"{ready} ready, {pending} pending"


def _chat(chat: ChatModel | None) -> str:
    if chat is None:
        return "none, so answers are quotations; add [chat] to have them written"
    prompt = Prompt(
        system="Reply with one word.", messages=[ChatMessage(role="user", text="Ready?")], max_tokens=256
    )
    return f"{complete(chat, prompt, Deadline.after(_CHAT_SECONDS))[1].model} replies"
