"""What people make of answers, and what reviewers do about it."""

from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from askloop.core.answers import AnswerRecord, Grade, Outcome
from askloop.core.metadata import Readers
from askloop.core.values import Input, Value

MAX_PINS_A_REQUEST = 40

Reason = Literal["thumbs_down", "ungrounded", "low"]
Cause = Literal["not_in_knowledge_base", "missed_by_recall", "lost_in_rerank", "not_grounded"]
ReviewState = Literal["open", "dismissed", "pinned", "promoted"]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=8000)]


class Feedback(Input):
    rating: Literal[1, -1, 0]
    """Thumbs up or down; 0 withdraws all feedback."""
    stars: int | None = Field(default=None, ge=1, le=5)
    comment: str | None = Field(default=None, max_length=4000)


class Signal(Input):
    clicked: int | None = Field(default=None, ge=1, le=1000)
    """The number of a citation that was opened."""
    dwell_ms: int | None = Field(default=None, ge=0, le=86_400_000)


class Reactions(Value):
    """All that has come back about one answer."""

    feedback: Feedback | None = None
    rated: float | None = None
    """When the first feedback came."""
    clicked: list[int] = []
    dwell_ms: int = 0
    rephrased: bool = False
    """The asker's next question was the same one in other words."""


class Observed(Value):
    record: AnswerRecord
    reactions: Reactions = Reactions()

    @property
    def rating(self) -> int:
        return self.reactions.feedback.rating if self.reactions.feedback else 0


class Review(Value):
    id: str
    answer_id: str
    reason: Reason
    state: ReviewState
    cause: Cause
    question: str
    answer: str
    outcome: Outcome
    grade: Grade
    kbs: list[str]
    user: str
    comment: str | None
    created: float


class ReviewDetail(Review):
    """Its cause comes of a deeper search, made now as the asker."""

    record: AnswerRecord
    reactions: Reactions
    better_document: str | None
    """Where that search found an answer."""


class PinRequest(Input):
    answer: Text
    question: Text | None = None
    """From a review: the one that was asked, unless this is given."""
    kb: str | None = None
    """From a review: needed only if it asked several and cited none."""
    documents: list[str] | None = Field(default=None, max_length=10)
    """Its sources. From a review: those that the answer cited, unless this is given."""
    readers: Readers | None = None
    """Needed beside the right to read its sources. With neither, the default readers."""


class PinImport(Input):
    pins: list[PinRequest] = Field(min_length=1, max_length=MAX_PINS_A_REQUEST)


class PinInfo(Value):
    id: str
    kb: str
    question: str
    answer: str
    documents: list[str]
    readers: list[str] | None
    flagged: bool
    """A source has changed or gone, so it is not served until it is pinned again."""
    created: float
