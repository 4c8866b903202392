"""Rerankers that run elsewhere: a server of the `/rerank` protocol, or Amazon Bedrock."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import httpx

from askloop.core.deadline import Deadline
from askloop.core.errors import Unavailable
from askloop.core.settings.models import RerankerApi

# After a failure it is left alone this long, so that each question does not wait for the same timeout.
_SECONDS_OF_REST = 30
_LONGEST_TEXT = 8000
_SMALLEST_SCORE = 1e-5


class _RemoteReranker(ABC):
    is_remote = True

    def __init__(self, api: RerankerApi) -> None:
        self._api = api
        self._resting = Deadline.after(0)

    @property
    def identity(self) -> str:
        return f"{self._api.provider}:{self._api.model}"

    def load(self) -> None:  # noqa: B027 - the model is not here
        pass

    def score(self, query: str, texts: Sequence[str]) -> list[float]:
        """Raises `Unavailable` for every failure, since the local reranker can then take over."""
        if self._resting.remaining:
            raise Unavailable("The remote reranker did not answer a moment ago.")
        if not texts:
            return []
        try:
            by_index = self._request(query, [text[:_LONGEST_TEXT] for text in texts])
            scores = [float(by_index[at]) for at in range(len(texts))]
            if not all(map(math.isfinite, scores)):
                raise ValueError
        except (ValueError, LookupError, TypeError):
            raise Unavailable("The remote reranker's reply does not hold one score for each text.") from None
        # Hosted services give probabilities, and llama.cpp gives the logits themselves.
        return list(map(_logit, scores)) if all(0 <= each <= 1 for each in scores) else scores

    def _unreachable(self, error: Exception) -> Unavailable:
        self._resting = Deadline.after(_SECONDS_OF_REST)
        return Unavailable(f"The remote reranker cannot be reached ({type(error).__name__}).")

    @abstractmethod
    def _request(self, query: str, texts: list[str]) -> dict[int, float]:
        """Returns each text's score by its index."""


def _logit(chance: float) -> float:
    return math.log(max(chance, _SMALLEST_SCORE) / max(1 - chance, _SMALLEST_SCORE))


def _refusal(status: int) -> Unavailable:
    # The body is left out: servers quote the credentials and the text that they refuse.
    return Unavailable(f"The remote reranker returned HTTP {status}.")


class CohereReranker(_RemoteReranker):
    @cached_property
    def _http(self) -> httpx.Client:
        key = self._api.api_key
        headers = {"Authorization": f"Bearer {key.get_secret_value()}"} if key else {}
        base_url = (self._api.base_url or "").rstrip("/").removesuffix("/rerank")
        return httpx.Client(base_url=base_url, headers=headers, timeout=self._api.timeout)

    def _request(self, query: str, texts: list[str]) -> dict[int, float]:
        body = {"model": self._api.model, "query": query, "documents": texts, "top_n": len(texts)}
        try:
            response = self._http.post("rerank", json=body)
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None
        if not response.is_success:
            raise _refusal(response.status_code)
        return {each["index"]: each["relevance_score"] for each in response.json()["results"]}


class BedrockReranker(_RemoteReranker):
    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        seconds = self._api.timeout
        config = Config(connect_timeout=seconds, read_timeout=seconds, retries={"total_max_attempts": 1})
        return boto3.Session().client(
            "bedrock-agent-runtime",
            region_name=self._api.region,
            endpoint_url=self._api.base_url,
            config=config,
        )

    def _request(self, query: str, texts: list[str]) -> dict[int, float]:
        from botocore.exceptions import BotoCoreError, ClientError

        try:
            reply = self._client.rerank(
                queries=[{"type": "TEXT", "textQuery": {"text": query}}],
                sources=[
                    {
                        "type": "INLINE",
                        "inlineDocumentSource": {"type": "TEXT", "textDocument": {"text": each}},
                    }
                    for each in texts
                ],
                rerankingConfiguration={
                    "type": "BEDROCK_RERANKING_MODEL",
                    "bedrockRerankingConfiguration": {
                        "numberOfResults": len(texts),
                        "modelConfiguration": {"modelArn": self._model_arn()},
                    },
                },
            )
        except ClientError as error:
            raise _refusal(error.response["ResponseMetadata"]["HTTPStatusCode"]) from None
        except BotoCoreError as error:
            raise self._unreachable(error) from None
        return {each["index"]: each["relevanceScore"] for each in reply["results"]}

    def _model_arn(self) -> str:
        model, meta = self._api.model, self._client.meta
        if model.startswith("arn:"):
            return model
        return f"arn:{meta.partition}:bedrock:{meta.region_name}::foundation-model/{model}"
