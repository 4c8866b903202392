"""Conversations, and what is made of a question within one."""

from typing import Annotated, Any, Literal

from pydantic import StringConstraints

from askloop.core.ports.chat import Usage
from askloop.core.values import Value

ConversationId = Annotated[str, StringConstraints(pattern=r"^[^\x00-\x1f/]{1,128}$")]
Shortcut = Literal["chitchat", "out_of_scope", "handoff"]


class Conversation(Value):
    id: str
    title: str
    updated: float


class Turn(Value):
    """It points to its answer, which is read under the access rule of the moment."""

    answer_id: str
    question: str
    standalone: str
    depth: int = 0


class Exchange(Turn):
    answer: str = ""
    """Empty if the asker may no longer read it."""


class Understanding(Value):
    standalone: str
    """The question as it would be asked with no history."""
    rewrite: str | None = None
    """Other words to search with, beside those."""
    guess: str | None = None
    """A sentence that a document with the answer might hold. It is searched for, and never shown as fact."""
    documents: list[str] = []
    """The names of those that are to be read whole, as for a summary."""
    same_as: str | None = None
    """The pinned or cached question that the chat model took this one to be."""
    intent: str | None = None
    reasoning: str = ""
    entities: list[str] = []
    memory_relevant: bool = True
    shortcut: Shortcut | None = None
    reply: str = ""
    """The whole answer, with a shortcut."""
    instructions: str = ""
    """For the model that writes the answer."""
    filters: dict[str, Any] | None = None
    sources: list[str] | None = None
    """Where to look. None means everywhere."""
    source_confidence: float | None = None
    """From 0 to 1, where a model was offered sources to choose from."""
    source_reasoning: str = ""
    by_model: bool = False
    usage: Usage | None = None
