"""Every way of asking gives the same questions, or a refusal that names the field."""

import json
from enum import Enum, IntEnum
from typing import Literal

import pytest
from pydantic import BaseModel, Field

from likelier import Choice, LikelierError, Noul, Score
from likelier.documents import MAX_DOCUMENT_BYTES, read_document
from likelier.requests import parse_one_liners, parse_question_file, parse_questions, parse_request

EXPECTED = {
    "team": Choice("Who takes it?", ["billing", "post"]),
    "late": Noul("Is it late?"),
    "mood": Score("How bad?", ["low", "high"]),
}
PROTOCOL = {name: question.to_dict() for name, question in EXPECTED.items()}
YAML = """\
state: The café's parcel is late.
questions:
  team:
    type: choice
    instructions: Who takes it?  # A comment.
    criteria:
      billing:
      post: ~
  late: {type: Noul, instructions: "Is it late?"}
  mood: {type: score, instructions: 'How bad?', criteria: [low, high]}
"""


@pytest.fixture
def read(tmp_path):
    def request(content, name="request.yaml"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return parse_request(read_document(tmp_path / name))

    return request


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", ["a.json", "a.yaml", "a.txt"])
def test_json_and_yaml_read_alike_however_they_are_saved(read, name, encoding):
    state = "The café's parcel is late."
    as_json = json.dumps({"state": state, "questions": PROTOCOL}, indent="\t", ensure_ascii=False)
    for text in [as_json] if name == "a.json" else [as_json, YAML]:
        request = read(text.replace("\n", "\r\n").encode(encoding), name)
        assert (request.state, request.questions) == (state, EXPECTED)


def test_the_list_form_keeps_its_own_choices(model):
    def listed(name, kind, choices):
        return {"id": name, "type": kind, "question": "which", "choices": choices}

    questions = [
        listed("wish", "categorical", ["repair", "money back"]),
        listed("call", "boolean", ["No", "Yes"]),
        listed("gate", "boolean", ["deny", "approve"]),
        listed("mood", "ordinal", ["calm", "angry"]),
    ]
    request = parse_request({"state": {"text": "late"}, "schema": {"questions": questions}})
    found = model.decide(request.state, request.questions).probabilities
    assert {name: set(p) for name, p in found.items()} == {
        question["id"]: set(question["choices"]) for question in questions
    }
    plain = model.decide("late", {"call": Noul("which"), "mood": Score("which", ["calm", "angry"])})
    assert found["call"]["Yes"] == pytest.approx(plain.probabilities["call"]["yes"], abs=1e-5)
    assert found["mood"]["angry"] == pytest.approx(plain.probabilities["mood"]["1"], abs=1e-5)


@pytest.mark.parametrize("levels", ["[low < high]", "[low<high]"])
def test_one_line_questions(levels):
    lines = ["team=Who takes it? [billing, post]", "late=Is it late?", f"mood=How bad? {levels}"]
    mood = Score("How bad?", ["low", "high"], names=("low", "high"))
    assert parse_one_liners(lines) == EXPECTED | {"mood": mood}
    assert parse_one_liners(["How many? [<5, 5+]"]) == {"q1": Choice("How many?", ["<5", "5+"])}


def test_a_file_of_questions_may_be_a_whole_request():
    for document in (PROTOCOL, {"questions": PROTOCOL}, {"state": "x", "questions": PROTOCOL}):
        assert parse_question_file(document) == EXPECTED
    assert parse_question_file({"questions": PROTOCOL["late"]}) == {"questions": EXPECTED["late"]}


def test_yaml_keeps_names_as_they_were_typed(read):
    questions = read("""
state: {zip: 01234, at: 12:30, paid: no, total: 12.50, gift: false}
questions:
  no: {type: choice, criteria: {yes: agrees, no: disagrees, off: null, 007: null}}
  version: {type: choice, criteria: [3.1, 3.10, NO, 1e3]}
  sides: {type: noul, criteria: {yes: late, no: on time}}
""")
    state = {"zip": "01234", "at": "12:30", "paid": "no", "total": 12.5, "gift": False}
    assert questions.state == state
    assert questions.questions["no"].keys == ("yes", "no", "off", "007")
    assert questions.questions["version"].keys == ("3.1", "3.10", "NO", "1e3")
    assert questions.questions["sides"].prompt == "Yes means: late\nNo means: on time"


def test_keys_that_another_yaml_reader_made_boolean_are_understood():
    sides = {True: "late", False: "on time"}
    assert Noul("x", sides).prompt == "x\nYes means: late\nNo means: on time"
    assert Choice("x", sides).keys == ("true", "false")


def test_a_pydantic_class_asks_and_is_filled_in(model):
    class Team(Enum):
        MONEY = "billing"
        POST = "post"

    class Size(IntEnum):
        SMALL = 1
        LARGE = 2

    class Ticket(BaseModel):
        is_late: bool
        team: Team = Field(description="Who takes it?", alias="desk")
        size: Size
        stars: Literal[1, 2]

    assert parse_questions(Ticket) == {
        "is_late": Noul("is late"),
        "team": EXPECTED["team"],
        "size": Choice("size", ["SMALL", "LARGE"]),
        "stars": Choice("stars", ["1", "2"]),
    }
    result = model.decide("my parcel is late", Ticket)
    ticket = result.to_model(Ticket)
    filled = [
        "yes" if ticket.is_late else "no",
        ticket.team.value,
        ticket.size.name,
        str(ticket.stars),
    ]
    assert filled == [answer.choice for answer in result.answers.values()]

    class Free(BaseModel):
        note: str

    with pytest.raises(LikelierError, match=r"questions\.note: only bool, Literal and Enum"):
        parse_questions(Free)


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ("Is it late?", "q: a question is an object"),
        ({"instructions": "x"}, "q.type: missing"),
        ({"type": "rank"}, "q.type: 'rank' is not supported"),
        ({"type": "noul"}, "q: a yes/no question needs instructions"),
        ({"type": "noul", "instruction": "x"}, "q.instruction: unknown field. Did you mean"),
        ({"type": "noul", "criteria": {"maybe": "x"}}, "q.criteria: a yes/no question's"),
        ({"type": "noul", "criteria": {"true": "x", "yes": "y"}}, "q.criteria: a yes/no"),
        ({"type": "noul", "instructions": nested(40)}, "q.instructions: nested more than 32"),
        ({"type": "noul", "instructions": {1, 2}}, "q.instructions: a set is not text or JSON"),
        ({"type": "choice"}, "q.criteria: a choice needs its options"),
        ({"type": "choice", "criteria": {}}, "q.criteria: give 2 to 255 options, not 0"),
        ({"type": "choice", "criteria": ["a"]}, "q.criteria: give 2 to 255 options, not 1"),
        ({"type": "choice", "criteria": [*range(256)]}, "q.criteria: give 2 to 255 options, not"),
        ({"type": "choice", "criteria": ["a", "b", "a"]}, "q.criteria: the option 'a' is repeated"),
        ({"type": "choice", "criteria": {1: "a", "1": "b"}}, "q.criteria: two keys are spelled"),
        ({"type": "score", "criteria": {"0": "a", "1": "b"}}, "q.criteria: a score needs a list"),
        ({"type": "score", "criteria": ["a", None]}, "q.criteria: a level is empty"),
    ],
)
def test_a_bad_question_is_named_with_its_field(question, message):
    with pytest.raises(LikelierError) as refusal:
        parse_questions({"fine": Noul("x"), "q": question})
    assert str(refusal.value).startswith(f"questions.{message}")


LISTED = "state: x\nschema:\n  questions:\n  - "
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i}: &a{i} [*a{i - 1}, *a{i - 1}]\n" for i in range(1, 40))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "a request is an object"),
        ("questions: {}", "state: missing"),
        ("state: x\nquestions: {}", "questions: ask at least one"),
        ("state: x\nstate: y", "'state' is repeated"),
        ("state: x\nquestions: {q: {}, q: {}}", "questions: 'q' is repeated"),
        ("state: x\nquestions: {q: {type: choice, criteria: {a, a}}}", "criteria: 'a' is repeated"),
        ("state: x\nquestions: []\nschema: {questions: []}", "in 'schema' too"),
        (LISTED + "{type: boolean}", "questions.0: a listed question is an object with an 'id'"),
        (LISTED + "{id: q, type: ordinal, choices: [a, a]}", "q.choices: the option 'a'"),
        (LISTED + "{id: q, type: boolean, choices: [a, b, c]}", "q.choices: a boolean has two"),
        ("\nstate: Order #4417 never came", "line 2: YAML drops all that follows"),
        ("\nstate: Note: it is late", "line 2 is not valid JSON or YAML"),
        ("questions:\xa0\n  q: {}", "holds no-break spaces"),
        ("state: café".encode("cp1252"), "Save it as UTF-8"),
        ("[" * 100_000, "nested more than 32"),
        ("state: &a [*a]", "nested more than 32"),
        (BOMB, "more than 200,000 values"),
        (" " * (MAX_DOCUMENT_BYTES + 1), "larger than 8 MB"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_bad_request_is_refused_with_its_cause(read, content, words):
    with pytest.raises(LikelierError) as refusal:
        read(content)
    assert words in str(refusal.value)


def test_yaml_tags_run_nothing(read):
    assert read("state: !!python/object/apply:os.getpid []").state == []
