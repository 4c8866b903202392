"""Searches for one wording of a question, and reads what it finds more closely than `/search` does."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from askloop.answering.context import Context
from askloop.answering.evidence.estimate import estimator_for, features_of, log_odds, probability
from askloop.answering.evidence.excerpts import Excerpt, excerpts_of
from askloop.catalog.indexes import embedder_of
from askloop.core.answers import Passage
from askloop.core.chunks import Candidate, Chunk, path_names
from askloop.core.ports.models import Reranker
from askloop.core.settings.answering import Weights
from askloop.core.settings.retrieval import RetrievalSettings
from askloop.retrieval.codes import lookup_in
from askloop.retrieval.context import Surroundings
from askloop.retrieval.fusion import place
from askloop.retrieval.glossary import mentions
from askloop.retrieval.related import RelatedReading
from askloop.retrieval.rerank import reading_order, with_reranker
from askloop.retrieval.search import Retrieved, find_candidates
from askloop.text.terms import index_terms, query_terms, share_held, topic_words

_LIKELY_SOURCES = 12
_PASSAGES_A_ROUND = 3
# The reranker is most of an answer's time. Of the passages after the first few it reads one excerpt each.
_LEADING_PASSAGES, _EXCERPTS_OF_A_LEADER = 6, 4
_READ_BYTES = 800
# In logits: what an exact match is worth, and what an excerpt gains for each factor of e in its length.
_EXACT_MATCH = 20.0
_LENGTH_WEIGHT = 0.3
# An answer rests on one excerpt, so it reads on for this much longer than a search does.
_SURER = 1.5
_CLEAR_LEAD = 2.0
# After "on Windows?", the steps for Windows fit "and on a Mac?" better than the Mac's do, but for this.
_NEW_WORDS = 6.0
# The one row or article that has the number asked for is right, whatever a reranker makes of digits.
_EXACT_CONFIDENCE = 0.95
_EXACT_FIT = 0.75


@dataclass(frozen=True)
class Findings:
    words: str
    """As they were searched for, before the glossary added to them."""
    message: str
    """The part of them that the asker has just said."""
    retrieved: Retrieved
    surroundings: Surroundings
    related: RelatedReading
    excerpts: list[Excerpt] = field(default_factory=list)
    """Those that the reranker read, best first."""
    features: Weights = field(default_factory=dict)
    """What the estimates were made from. Empty where an exact match or a near miss overruled them."""
    strength: float = -math.inf
    """The log-odds that the passages hold an answer."""
    confidence: float = 0
    """The chance that a quoted reply holds the answer."""
    reranked_locally: bool = False
    """The remote reranker failed."""
    pages: dict[str, Passage] = field(default_factory=dict)
    """If they are from the web: each result, by the id of its chunk."""

    others: list["Findings"] = field(default_factory=list)
    """For the other parts of the question, or for another likely reading of it."""

    @property
    def new_words(self) -> set[str]:
        """The words that a follow-up adds to its topic."""
        return (
            topic_words(self.message) - topic_words(self.words.removesuffix(self.message))
            if self.message != self.words
            else set()
        )

    def is_clear(self, least_confidence: float) -> bool:
        """Tells whether the first excerpt is very likely right, and no other passage comes close to it."""
        return self.confidence >= least_confidence and self.features.get("margin", math.inf) >= _CLEAR_LEAD

    def is_repeat(self, excerpt: Excerpt) -> bool:
        """Tells whether only a follow-up's topic found it, which finds the last answer whatever is asked."""
        return bool(self.new_words) and not _share_in(self.new_words, excerpt)

    def passage(self, chunk: Chunk) -> Passage:
        if page := self.pages.get(chunk.id):
            return page
        searches = (each.retrieved for each in (self, *self.others))
        return next(each for each in searches if chunk.version in {*each.documents, *each.pins}).passage(
            chunk
        )


def search(context: Context, words: str, *, message: str | None = None) -> Findings:
    """Searches the documents and pins. In a follow-up, `message` is the part of `words` that is new."""
    app, scope = context.app, context.scope
    surroundings, related = Surroundings(app, scope), RelatedReading(app, scope)

    def read_ahead(chunks: list[Chunk]) -> None:
        surroundings.expect(chunks[:_LIKELY_SOURCES])
        related.expect(chunks[:_LIKELY_SOURCES])

    found = find_candidates(
        app, scope, words, context.watch, with_pins=not context.is_trial, glimpse=read_ahead
    )
    return read(context, Findings(words, message or words, found, surroundings, related))


def read(context: Context, unread: Findings) -> Findings:
    """Has the reranker read the candidates' excerpts, and estimates what the best of them is worth."""
    app, found = context.app, unread.retrieved
    # A follow-up's own number, if it has one, takes the place of the one before.
    focus = unread.message if lookup_in(unread.message) else found.query
    if not (found.ranked and any(map(str.isalnum, found.query))):
        return unread
    with context.watch.time("rerank"):
        reranker, excerpts = with_reranker(
            app, lambda each: (each, _read_excerpts(unread, focus, each, app.settings.retrieval))
        )
    if not excerpts:
        return unread
    with context.watch.time("grade"):
        ranked = _ranked(found.ranked, excerpts)
        features = features_of(found.query, _own_words(context, unread, excerpts[0]), excerpts, ranked)
        fell_back = bool(app.remote_reranker) and not reranker.is_remote
        # Weights that were tuned to the remote reranker's scores do not fit the local one's.
        embedder = embedder_of(app, context.scope.indexes, context.scope.index)
        estimator = estimator_for(embedder, reranker, None if fell_back else app.settings.answering)
        strength, confidence = (
            log_odds(estimator.strength, features),
            probability(log_odds(estimator.confidence, features)),
        )
        estimated = confidence
        if (exact := _exact_confidence(focus, excerpts)) is not None:
            strength = max(strength, math.log(_EXACT_CONFIDENCE / (1 - _EXACT_CONFIDENCE)))
            confidence = max(confidence, exact) if exact == _EXACT_CONFIDENCE else min(confidence, exact)
        if unread.is_repeat(excerpts[0]) or excerpts[0].is_near_miss(
            focus if lookup_in(focus) else unread.message
        ):
            confidence = min(confidence, app.settings.answering.medium_confidence / 2)
    return replace(
        unread,
        retrieved=replace(found, ranked=ranked),
        excerpts=excerpts,
        features=features if confidence == estimated else {},
        strength=strength,
        confidence=min(confidence, probability(strength)),
        reranked_locally=fell_back,
    )


def _read_excerpts(
    unread: Findings, focus: str, reranker: Reranker, settings: RetrievalSettings
) -> list[Excerpt]:
    """Reads a few passages at a time, until no other is likely to win."""
    query, new_words = unread.retrieved.query, unread.new_words
    enough = settings.rerank_enough + _SURER + _NEW_WORDS * bool(new_words)
    queue, handicaps = reading_order(focus, unread.retrieved.ranked, settings)
    depth = min(settings.rerank_depth, len(queue))
    # For a remote model the call is the cost, so it reads all at once.
    step = depth if reranker.is_remote else _PASSAGES_A_ROUND
    done: list[Excerpt] = []
    for start in range(0, depth, step):
        if done and max(each.score for each in done) >= enough - handicaps[start]:
            break
        batch = [
            (excerpt, handicaps[at])
            for at in range(start, min(start + step, depth))
            for excerpt in _worth_reading(
                queue[at].chunk,
                unread.message,
                query,
                focus,
                _EXCERPTS_OF_A_LEADER if at < _LEADING_PASSAGES or reranker.is_remote else 1,
            )
        ]
        logits = reranker.score(query, [each.as_read(query, _READ_BYTES) for each, _ in batch])
        done += (
            replace(each, logit=logit, score=logit - handicap + _bonus(each, focus, new_words))
            for (each, handicap), logit in zip(batch, logits, strict=True)
        )
    return sorted(done, key=lambda each: -each.score)


def _worth_reading(chunk: Chunk, message: str, query: str, focus: str, most: int) -> list[Excerpt]:
    excerpts = excerpts_of(chunk, *dict.fromkeys([message, query]))
    if len(excerpts) <= most:
        return excerpts
    terms = set(query_terms(query))

    def promise(excerpt: Excerpt) -> tuple[bool, int]:
        return excerpt.is_looked_up(focus), len(terms.intersection(index_terms(excerpt.text)))

    ranked = sorted(excerpts, key=promise, reverse=True)
    # All the parts of an article that is looked up are read, since all are quoted.
    return ranked[:most] + [each for each in ranked[most:] if _is_exact(each, focus)]


def _bonus(excerpt: Excerpt, question: str, new_words: set[str]) -> float:
    bonus = _LENGTH_WEIGHT * math.log((excerpt.size + 20) / 400) + _NEW_WORDS * _share_in(new_words, excerpt)
    return bonus + (
        _EXACT_MATCH * (1 + sum(_exactness(excerpt, question))) if _is_exact(excerpt, question) else 0
    )


def _share_in(words: set[str], excerpt: Excerpt) -> float:
    return share_held(words, set(index_terms(f"{excerpt.subject}\n{excerpt.text}"))) if words else 0


def _is_exact(excerpt: Excerpt, question: str) -> bool:
    """Tells whether it is the very row or article asked for. Prose that mentions a code or date is not."""
    is_article = any(each.kind != "date" for each in lookup_in(question).identifiers)
    return (bool(excerpt.rows) or is_article) and excerpt.is_looked_up(question)


def _exactness(excerpt: Excerpt, question: str) -> tuple[float, float]:
    """Returns how well the question's other words fit it, and how fully they name its document."""
    chunk = excerpt.chunk
    names = [chunk.title, *path_names(chunk.document)[-1:], *chunk.headings[:1]]
    asked = set(index_terms(question))
    named = max((share_held(topic_words(each), asked) for each in names), default=0)
    return lookup_in(question).fit(f"{excerpt.subject}\n{excerpt.text}"), 0 if excerpt.rows else named


def _exact_confidence(question: str, excerpts: Sequence[Excerpt]) -> float | None:
    """Returns the chance that an exact match is right: high, unless other documents match as well."""
    leader = excerpts[0]
    if not _is_exact(leader, question) or (exactness := _exactness(leader, question))[0] < _EXACT_FIT:
        return None
    equals = (
        each for each in excerpts if _is_exact(each, question) and _exactness(each, question) == exactness
    )
    return _EXACT_CONFIDENCE / (1 if leader.rows else len({each.chunk.version for each in equals}))


def exact_matches(findings: Findings) -> Iterator[Excerpt]:
    """Yields the excerpts of the leading document that are the rows or article asked for."""
    leader = findings.excerpts[0]
    focus = findings.message if lookup_in(findings.message) else findings.retrieved.query
    if _is_exact(leader, focus):
        fit = _exactness(leader, focus)
        same_document = (each for each in findings.excerpts if each.chunk.version == leader.chunk.version)
        yield from (
            each for each in same_document if _is_exact(each, focus) and _exactness(each, focus) >= fit
        )


def _ranked(candidates: Sequence[Candidate], excerpts: Sequence[Excerpt]) -> list[Candidate]:
    """Returns the passages in the order of their best excerpts, and then those that were not read."""
    best = {each.chunk.id: each for each in reversed(excerpts)}
    copies = [Candidate(each.chunk, dict(each.stages)) for each in candidates]
    was_read = [each for each in copies if each.chunk.id in best]
    place("rerank", [best[each.chunk.id].logit for each in was_read], was_read)
    was_read.sort(key=lambda each: -best[each.chunk.id].score)
    scores = [probability(best[each.chunk.id].score) for each in was_read]
    unread = [each for each in copies if each.chunk.id not in best]
    return place("final", scores + [0] * len(unread), was_read + unread)


def _own_words(context: Context, findings: Findings, leader: Excerpt) -> set[str]:
    """Returns the question's topic words, with each glossary alias spelt as the leading passage spells it."""
    words, held = topic_words(findings.words), set(index_terms(f"{leader.subject}\n{leader.text}"))
    for start, end, term in mentions(findings.words, context.scope.glossaries):
        if share_held(alias := topic_words(findings.words[start:end]), held) < 1:
            words = (words - alias) | topic_words(term)
    return words
