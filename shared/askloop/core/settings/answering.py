"""How evidence is weighed and turned into an answer."""

import logging
from functools import cache
from typing import Any, Literal

from pydantic import Field, PositiveInt, model_validator

from askloop.core.values import Input

log = logging.getLogger(__name__)

Feature = Literal[
    "bias",
    "logit",
    "positive_logit",
    "margin",
    "cosine",
    "coverage",
    "heading",
    "missing_name",
    "same_document",
    "length",
    "chinese",
]
Weights = dict[Feature, float]

# Tunings, experiments, golden runs and exports of format 1 may hold these.
_RETIRED = ("missing_penalty", "chinese_penalty", "ambiguous_strength", "high_strength")


class AnsweringSettings(Input):
    deadline: float = Field(default=25, gt=0)
    """Seconds for a whole question."""
    sources: PositiveInt = 24
    """The most passages that an answer draws on."""
    context_size: PositiveInt = 12_000
    """The most source text that a chat model is given, in UTF-8 bytes."""
    relevant_strength: float = -1.25
    """Nothing is near if the log-odds that the question is on a subject of the documents are below this."""
    medium_confidence: float = Field(default=0.6, ge=0, le=1)
    """From this confidence the outcome is `answered`, the band `medium` and the grade AMBIGUOUS."""
    high_confidence: float = Field(default=0.9, ge=0, le=1)
    """From this the band is `high` and the grade HIGH."""
    support_weights: Weights = {}
    confidence_weights: Weights = {}
    """Each replaces a weight that was fitted for the reranker. `askloop tune` sets them."""

    @model_validator(mode="before")
    @classmethod
    def _drop_retired(cls, given: Any) -> Any:
        return without_retired(given) if isinstance(given, dict) else given


def without_retired(settings: dict[str, Any]) -> dict[str, Any]:
    for name in settings.keys() & _RETIRED:
        _warn_once(name)
    return {name: value for name, value in settings.items() if name not in _RETIRED}


@cache
def _warn_once(name: str) -> None:
    log.warning("The setting answering.%s no longer has any effect. Remove it.", name)
