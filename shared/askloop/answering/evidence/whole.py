"""Reads the documents that a question names from end to end, for a summary or a comparison."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

from askloop.answering.context import Context
from askloop.answering.evidence.search import Findings
from askloop.core.answers import Source
from askloop.core.chunks import Chunk, path_names
from askloop.retrieval.context import joined
from askloop.text.markup import plain
from askloop.text.sentences import shortened
from askloop.text.terms import index_terms, share_held, topic_words

_SUMMARY = re.compile(
    r"\b(?:summari[sz]e|summary of|sum up|overview of|tl;?dr|(?:key|main) points)\b"
    r"|总结|總結|概括|概述|归纳|摘要|主要内容",
    re.IGNORECASE,
)
_COMPARISON = re.compile(
    r"\b(?:compare|comparison|differences? between|versus|vs)\b|对比|對比|比较一下|比较.+[和与跟]|区别|异同",
    re.IGNORECASE,
)
# These say that a document is meant, and not which.
_DOCUMENT_WORDS = (
    "document doc file page article policy guide manual 文档 文件 文章 这篇 这份 制度 政策 规定 办法 手册"
)
_MOST_DOCUMENTS = 4
_NAMING_SHARE = 0.65
_MOST_PIECES = 400
# Less of a section than this, in UTF-8 bytes, would say nothing; fewer sections are then read.
_LEAST_SHARE = 150


@dataclass(frozen=True)
class WholeDocument:
    name: str
    sections: list[Source]
    """In order, and not yet numbered."""
    is_partial: bool


def asks_for_whole(question: str) -> bool:
    return bool(_SUMMARY.search(question)) or is_comparison(question)


def is_comparison(question: str) -> bool:
    return bool(_COMPARISON.search(question))


def read_named_documents(
    context: Context, question: str, searches: Sequence[Findings], by_name: Sequence[Findings]
) -> list[WholeDocument]:
    """`by_name` holds a search for each document that the chat model asked for."""
    named = [found for each in by_name for found in _named(each.words, [each])[:1] or _leading(each)]
    if not named and asks_for_whole(question):
        named = _named(question, searches)
        is_summary = not is_comparison(question)
        # "Summarise this document" names none, and means the one that the search or the conversation found.
        if is_summary and not named and topic_words(question) & topic_words(_DOCUMENT_WORDS):
            named = _leading(searches[0], anyway=not _name_words(_SUMMARY.sub(" ", context.question)))
    distinct = list({chunk.version: (chunk, found) for chunk, found in named}.values())[:_MOST_DOCUMENTS]
    room = context.app.settings.answering.context_size
    if len(distinct) == 1 and is_comparison(question):
        # The other side of the comparison is among the ordinary passages.
        room //= 2
    pieces = [_pieces(context, chunk, found) for chunk, found in distinct]
    shares = _fair_shares([len(plain(joined(each)).encode()) for each, _ in pieces], room)
    return [
        _read(found, chunks, share, is_complete)
        for (_, found), (chunks, is_complete), share in zip(distinct, pieces, shares, strict=True)
        if chunks
    ]


def _named(question: str, searches: Sequence[Findings]) -> list[tuple[Chunk, Findings]]:
    """Returns a passage of each document whose title or file name the question spells out."""
    asked, named = set(index_terms(question)), {}
    for found in searches:
        for chunk in (each.chunk for each in found.retrieved.ranked):
            if chunk.version in found.retrieved.documents and chunk.version not in named:
                titles = [chunk.title, *path_names(chunk.document)[-1:], *chunk.headings[:1]]
                share, words = max(
                    ((share_held(each, asked), each) for each in map(_name_words, titles)),
                    key=lambda pair: (pair[0], len(pair[1])),
                )
                if share >= _NAMING_SHARE:
                    named[chunk.version] = (share, words, chunk, found)
    # "The paid parental leave policy" does not also name the document "Leave".
    kept: list[tuple[Chunk, Findings]] = []
    taken: set[str] = set()
    for _, words, chunk, found in sorted(named.values(), key=lambda each: (-each[0], -len(each[1]))):
        if spelt := {word for word in words if share_held({word}, asked)} - taken:
            kept.append((chunk, found))
            taken |= spelt
    return kept


def _name_words(name: str) -> set[str]:
    return topic_words(re.sub(r"[(（][^()（）]*[)）]", " ", name)) - topic_words(_DOCUMENT_WORDS)


def _leading(found: Findings, *, anyway: bool = False) -> list[tuple[Chunk, Findings]]:
    leaders = [
        each.chunk for each in found.retrieved.ranked if each.chunk.version in found.retrieved.documents
    ]
    alone = anyway and len({each.version for each in leaders}) == 1
    return [(leaders[0], found)] if leaders and (alone or found.strength > 0) else []


def _pieces(context: Context, chunk: Chunk, found: Findings) -> tuple[list[Chunk], bool]:
    """Returns a document's passages, or an even sample of a very long one's, and whether that is all."""
    live = found.retrieved.documents[chunk.version].live
    assert live
    count = live.cuts[context.scope.index.name].pieces
    step = -(-count // _MOST_PIECES)
    return found.surroundings.at(chunk, range(0, count, step)), step == 1


def _read(found: Findings, chunks: list[Chunk], room: int, is_complete: bool) -> WholeDocument:
    sections = [list(run) for _, run in groupby(chunks, lambda each: (each.headings, each.page))]
    if len(plain(joined(chunks)).encode()) > room:
        # Each passage gets a share, so that a long section is not read only at its start.
        step = -(-len(chunks) * _LEAST_SHARE // room)
        sections, is_complete = [[each] for each in chunks[::step]], False
    texts = [plain(joined(each)) for each in sections]
    shares = _fair_shares([len(each.encode()) for each in texts], room)
    sources = [
        Source(0, section[0], found.passage(section[0]).but(text=shortened(text, share)))
        for section, text, share in zip(sections, texts, shares, strict=True)
        if text and share
    ]
    return WholeDocument(chunks[0].document, sources, not is_complete)


def _fair_shares(sizes: Sequence[int], room: int) -> list[int]:
    """Divides the room evenly. What a small one does not need goes to the others."""
    shares = [0] * len(sizes)
    for done, at in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        shares[at] = min(sizes[at], room // (len(sizes) - done))
        room -= shares[at]
    return shares
