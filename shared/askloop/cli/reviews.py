"""`feedback`, `reviews` and `pins`."""

from __future__ import annotations

from argparse import Namespace
from itertools import islice
from typing import TYPE_CHECKING

from askloop.cli.commands import command, connect, group, listed, show, table

if TYPE_CHECKING:
    from askloop.cli.commands import Commands

_RATINGS = {"up": 1, "down": -1, "withdraw": 0}


def register(commands: Commands) -> None:
    parser = command(commands, "feedback", feedback)
    parser.add_argument("id", help="of the answer")
    parser.add_argument("thumb", choices=_RATINGS)
    parser.add_argument("--comment")

    reviews = group(commands, "reviews", "Work through the answers that went badly.")
    command(reviews, "list", list_reviews).add_argument("--limit", type=int, default=50, metavar="N")
    command(reviews, "show", show_review).add_argument("id")
    command(reviews, "dismiss", dismiss).add_argument("id")
    pinning, promoting = command(reviews, "pin", pin), command(reviews, "promote", promote)
    for parser in (pinning, promoting):
        parser.add_argument("id")
        parser.add_argument("--kb", help="if the question went to several")
    pinning.add_argument("answer")
    pinning.add_argument(
        "--document", action="append", help="a source; may be repeated (default: those cited)"
    )
    pinning.add_argument("--readers", type=listed)
    promoting.add_argument(
        "--must-contain", action="append", default=[], metavar="PHRASE", help="may be repeated"
    )
    promoting.add_argument("--document", help="that the answer must cite")

    pins = group(commands, "pins", "List, import and delete pinned answers.")
    command(pins, "list", list_pins).add_argument("--kb", required=True)
    parser = command(pins, "import", import_pins)
    parser.add_argument(
        "file", metavar="SHEET", help="CSV, TSV or Excel, with the columns question and answer"
    )
    parser.add_argument("--kb", required=True)
    parser.add_argument("--readers", type=listed, help="for the rows that name none")
    parser = command(pins, "delete", delete_pin)
    parser.add_argument("id")
    parser.add_argument("--kb", required=True)


def feedback(args: Namespace) -> None:
    """Say what you made of an answer."""
    with connect(args) as client:
        show(args, client.feedback(args.id, _RATINGS[args.thumb], comment=args.comment), "Noted.")


def list_reviews(args: Namespace) -> None:
    """List the open reviews, newest first."""
    with connect(args) as client:
        reviews = list(islice(client.reviews(), max(0, args.limit)))
    rows = ((each.id, each.reason, each.cause, " ".join(each.question.split())[:80]) for each in reviews)
    show(args, {"items": reviews}, table(["id", "reason", "likely cause", "question"], rows))


def show_review(args: Namespace) -> None:
    """Show a review, with its evidence and its likely cause."""
    with connect(args) as client:
        review = client.review(args.id)
    facts = review.model_dump(include={"question", "answer", "reason", "comment", "cause", "better_document"})
    evidence = (
        f"[{n}] {each.document}\n{each.text}" for n, each in enumerate(review.record.trace.evidence, 1)
    )
    show(args, review, "\n\n".join([table(["review", review.id], facts.items()), *evidence]))


def dismiss(args: Namespace) -> None:
    """Close a review with no change."""
    with connect(args) as client:
        show(args, client.dismiss_review(args.id), "Dismissed.")


def pin(args: Namespace) -> None:
    """Serve a corrected answer to a review's question."""
    with connect(args) as client:
        made = client.pin_review(
            args.id, args.answer, kb=args.kb, documents=args.document, readers=args.readers
        )
    show(args, made, f"Pinned as {made.id}.")


def promote(args: Namespace) -> None:
    """Make a golden case of a review."""
    with connect(args) as client:
        case = client.promote_review(
            args.id, kb=args.kb, must_contain=args.must_contain, document=args.document
        )
    show(args, case, f"Added to the golden set as {case.id}.")


def list_pins(args: Namespace) -> None:
    """List the pinned answers."""
    with connect(args) as client:
        pins = list(client.pins(args.kb))
    rows = ((each.id, "source changed" if each.flagged else "served", each.question) for each in pins)
    show(args, {"items": pins}, table(["id", "state", "question"], rows))


def import_pins(args: Namespace) -> None:
    """Pin every row of a question-and-answer sheet."""
    with connect(args) as client:
        pins = client.import_pins(args.kb, args.file, readers=args.readers)
    show(args, {"items": pins}, f"{len(pins)} pinned.")


def delete_pin(args: Namespace) -> None:
    """Delete a pinned answer."""
    with connect(args) as client:
        client.delete_pin(args.kb, args.id)
    show(args, {"deleted": args.id}, "Deleted.")
