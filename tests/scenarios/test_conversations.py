"""History, follow-ups, short-circuits and erasure."""

import json

import pytest

from askloop.answering.ask import ask
from askloop.catalog import conversations, kbs
from askloop.core.answers import Question
from askloop.core.callers import ADMIN
from askloop.core.catalog import DocumentChange, KbSettings
from askloop.core.errors import Forbidden, NotFound
from askloop.ingest import uploads
from tests.support.chat import Fail, OpenAIServer
from tests.support.homes import work

FILES = {
    "m3.md": "# Model 3\n\nModel 3 的售价为 23 万元。Model 3 的续航为 600 公里。",
    "my.md": "# Model Y\n\nModel Y 的售价为 26 万元。Model Y 的续航为 550 公里。",
}
SETTINGS = {"default_readers": ["public"], "glossary": {"毛豆3": "Model 3"}}


def test_with_no_model_a_nickname_maps_and_a_follow_up_borrows_its_subject(home):
    kb, user = home.kb(FILES, **SETTINGS), home.as_user()

    for name, price in (("毛豆3", "23 万"), ("Model Y", "26 万")):
        user.ask(f"{name} 的续航是多少？", [kb], conversation=name)
        assert price in user.ask("它的售价是多少？", [kb], conversation=name).answer


def test_conversations_are_their_owners_to_list_and_delete(home, cars):
    user, other = home.as_user(), home.as_user()
    answers = [
        user.ask(question, [cars], conversation="c 1") for question in ("订金可以退吗？", "胎压是多少？")
    ]

    assert [(each.id, each.title) for each in user.conversations()] == [("c 1", "订金可以退吗？")]
    assert [turn.answer for turn in user.turns("c 1")] == [answer.answer for answer in answers]
    assert not list(other.conversations())
    with pytest.raises(NotFound):
        other.delete_conversation("c 1")

    user.delete_conversation("c 1")
    with pytest.raises(NotFound):
        list(user.turns("c 1"))


def test_a_greeting_is_answered_with_no_search(home, cars):
    answer = home.admin.ask("你好", [cars])

    assert (answer.outcome, answer.citations) == ("chitchat", [])
    assert "recall" not in {span.name for span in home.admin.answer(answer.id).trace.spans}


@pytest.mark.parametrize(
    "message", ["您好呀！", "Hi there :)", "ＨＥＬＬＯ", "好的，謝謝", "Thank you so much."]
)
def test_small_talk_is_answered_in_its_language(home, cars, message):
    answer = home.admin.ask(message, [cars])

    assert (answer.outcome, answer.answer.isascii()) == ("chitchat", "好" not in message)


def test_a_long_chain_of_follow_ups_keeps_its_subject_and_stays_short(home):
    kb = home.kb(FILES)
    home.admin.ask("Model Y 的续航是多少？", [kb], conversation=kb)

    *_, last = (
        home.admin.ask(each, [kb], conversation=kb) for each in ["那它的售价呢？", "它的续航呢？"] * 22
    )

    standalone = home.admin.answer(last.id).standalone
    assert (standalone.startswith("Model Y"), len(standalone) < 260) == (True, True)


def test_the_writer_sees_ten_messages_and_nothing_of_the_understanding_call(chatty, model):
    kb, user = chatty.kb(FILES, **SETTINGS), chatty.as_user()
    model.reply = "售价为 23 万元[1]。"

    for n in range(7):
        user.ask(
            f"Model 3 的售价是多少？{'！' * n}",
            [kb],
            conversation="c",
            filters={"document": ["m3.md", f"{n}"]},
        )

    history = model.prompts[-1].messages[:-1]
    assert [message.role for message in history] == ["user", "assistant"] * 5
    assert (history[0].text, history[1].text) == ("Model 3 的售价是多少？！", "售价为 23 万元。")


def test_history_obeys_the_access_rule(chatty, model):
    kb, user = chatty.kb(FILES, **SETTINGS), chatty.as_user()
    model.reply = "售价为 23 万元[1]。"
    user.ask("Model 3 的售价是多少？", [kb], conversation="c")
    chatty.admin.change_document(kb, "m3.md", readers=[])

    model.reply = "续航为 550 公里[1]。"
    user.ask("Model Y 的续航是多少？", [kb], conversation="c")

    assert "23 万" not in model.prompts[-1].model_dump_json()
    assert [turn.withheld for turn in user.turns("c")] == [True, False]


def test_past_the_limit_on_what_is_inherited_no_answer_escapes_the_access_rule(platform, model, monkeypatch):
    monkeypatch.setattr(conversations, "_MOST_INHERITED", 1)
    model.reply = "售价为 23 万元[1]。"
    with OpenAIServer(model) as server, platform.services(chat={"model": "m", "base_url": server.url}) as app:
        kbs.put_kb(app, ADMIN, "kb", KbSettings())
        for name, text in FILES.items():
            uploads.upload(app, kbs.writable_kb(app, ADMIN, "kb"), name, text.encode(), DocumentChange())
        work(app)

        for question in ("Model 3 的售价是多少？", "Model Y 的续航是多少？"):
            ask(app, ADMIN, Question(question=question, conversation="c"))

    assert "Model 3 的售价是多少？" in model.prompts[-1].messages[0].text
    assert "assistant" not in [message.role for message in model.prompts[-1].messages]


@pytest.mark.parametrize("fault", ["bad rewrite", "not JSON", Fail(400)])
def test_neither_a_bad_rewrite_nor_a_failed_call_loses_the_answer(chatty, model, fault):
    kb = chatty.kb(FILES, **SETTINGS)
    model.understanding = json.dumps(model.understood("红烧肉的做法")) if fault == "bad rewrite" else fault
    model.reply = "售价为 23 万元[1]。"

    assert chatty.admin.ask("毛豆3的售价是多少？", [kb]).citations[0].document == "m3.md"


def test_one_call_erases_a_user(home, cars):
    user, bystander = home.as_user("leaver/1"), home.as_user()
    question = "How long is the battery warranty?"
    answers = [user.ask(question, [cars], conversation=f"c{n}") for n in range(3)]
    kept = bystander.ask(question, [cars])
    user.add_memory("I live in Wuhan.", "FACT")
    assert answers[-1].cached
    with pytest.raises(Forbidden):
        bystander.erase_user("leaver/1")

    assert home.admin.erase_user("leaver/1").complete

    assert (list(user.conversations()), list(user.memories())) == ([], [])
    for answer in answers:
        with pytest.raises(NotFound):
            home.admin.answer(answer.id)
    assert not user.ask(question, [cars]).cached
    assert bystander.answer(kept.id).answer == kept.answer
