"""The page itself, in Chromium."""

import json
import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager

import polars as pl
import pytest
from media.conftest import seeing, siglip  # noqa: F401
from PIL import Image
from playwright.sync_api import expect

from likelier.simulation.tables import simulate

MARKUP = "<script>window.ran = 1</script><img src=x onerror=window.ran=1> it's $HOME `late`"


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def downloaded(page, name):
    with page.expect_download() as download:
        press(page, name)
    return download.value.path()


def review(page, teams, options):
    """Labels the row that is shown with its true team, by keyboard, and gives its index."""
    shown = page.get_by_role("region", name="Review").get_by_role("heading", level=2)
    title = shown.inner_text()
    row = int(title.removeprefix("Row ")) - 1
    page.keyboard.press(str(options.index(teams[row]) + 1))
    expect(shown).not_to_have_text(title)
    return row


def assert_usable(page):
    """Every control has a name for a screen reader, and a phone need not scroll sideways."""
    tree = page.context.new_cdp_session(page).send("Accessibility.getFullAXTree")["nodes"]
    roles = {"button", "checkbox", "combobox", "image", "link", "searchbox", "slider", "textbox"}
    controls = [node for node in tree if not node["ignored"] and node["role"]["value"] in roles]
    assert controls
    assert [node["role"]["value"] for node in controls if not node["name"]["value"]] == []
    page.set_viewport_size({"width": 360, "height": 720})
    assert page.evaluate("() => document.documentElement.scrollWidth <= innerWidth")
    page.set_viewport_size({"width": 1280, "height": 720})


def test_ask_with_a_key_and_copy_the_request(serve, page, model, monkeypatch):
    page.goto(serve(keys=("secret",)).url)
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_have_text("That key was not accepted.")
    page.get_by_label("API key").fill("secret")
    page.keyboard.press("Enter")

    page.get_by_label("State").fill(state := f"My parcel is late. {MARKUP}\nJSON\ntrue")
    press(page, "Add a question")
    page.keyboard.type("how bad")
    added = page.get_by_role("group", name="Question 3")
    added.get_by_label("Option 1", exact=True).focus()
    page.keyboard.type("10\n2\n__proto__")
    page.keyboard.press("Control+Enter")
    question = {"type": "choice", "instructions": "how bad", "criteria": ["10", "2", "__proto__"]}
    expected = model.decide(state, {"q3": question}).probabilities["q3"]
    ranked = sorted(expected, key=expected.get, reverse=True)
    answer = page.get_by_role("article", name="q3")
    expect(answer.locator(".bar")).to_have_text([f"{n}{expected[n]:.0%}" for n in ranked])
    expect(answer.locator(".evidence")).to_be_visible()
    expect(page.get_by_text(re.compile(r"\d m?s · [\d,]+ tokens"))).to_be_visible()
    assert_usable(page)

    press(page, "Copy as code")
    monkeypatch.setenv("LIKELIER_API_KEY", "secret")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for language, program in (("curl", "sh"), ("Python", sys.executable)):
        press(page, language)
        press(page, "Copy")
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        code = page.evaluate("() => navigator.clipboard.readText()")
        ran = subprocess.run([program, "-c", code], capture_output=True, check=True)
        answers = (printed := json.loads(ran.stdout)).get("answers", printed)
        assert list(answers["q3"]["probabilities"]) == ["10", "2", "__proto__"]
        assert answers["q3"]["probabilities"] == pytest.approx(expected, abs=1e-5)
    assert page.evaluate("() => window.ran") is None


def test_json_is_sent_as_it_was_typed(serve, page):
    page.goto(serve().url)
    press(page, "Order as JSON")
    expect(page.get_by_label("JSON")).to_be_checked()
    for typed, words in [("{", "not valid JSON"), ('{"a": 1, "a": 2}', "'a' is repeated")]:
        page.get_by_label("State").fill(typed)
        press(page, "Ask")
        expect(page.get_by_role("alert")).to_contain_text(words)


def test_one_of_many_options_is_found_by_typing(serve, page, tickets):
    client, names = serve(), [*(f"desk {n}" for n in range(12)), "lost_card"]
    path = client.start(tickets(2), questions={"desk": {"type": "choice", "criteria": names}})
    for row, typed in ((0, "desk 1"), (1, "card lo")):
        page.goto(f"{client.url}/#/label/1/review/{row}")
        expect(page.get_by_role("heading", name=f"Row {row + 1}")).to_be_visible()
        expect(page).to_have_url(re.compile("review$"))
        expect(page.get_by_role("region", name="Review")).to_be_focused()
        page.keyboard.type(f"/{typed}\n")
        expect(page.get_by_role("button", name="Back")).to_be_enabled()
    assert client.table(path)["desk_label"].to_list() == ["desk 1", "lost_card"]


def test_review_asks_only_what_the_table_did_not_say(serve, page, tickets, questions):
    client, team = serve(), {"type": "choice", "criteria": ["billing", "post", "cards"]}
    asked = {"urgent": questions["urgent"], "team": team, "mood": questions["mood"]}
    path = client.start(frame := tickets(1), questions=asked, labels={"team": "team"})
    page.goto(f"{client.url}/#/label/1")
    for prompt, key in (("is it urgent", "2"), ("how bad", "3")):
        expect(page.get_by_role("heading", name=prompt)).to_be_visible()
        page.keyboard.press(key)
    expect(page.get_by_text("Every row is reviewed")).to_be_visible()
    labels = client.table(path).select("urgent_label", "team_label", "mood_label")
    assert labels.row(0) == ("no", frame["team"][0], "2")


def test_an_image_is_sent_and_never_ignored(serve, page, tmp_path):
    Image.new("RGB", (64, 64), "red").save(tmp_path / "red.png")
    page.goto(serve().url)
    page.get_by_label("Add an image").set_input_files(tmp_path / "red.png")
    expect(page.get_by_role("img", name="red.png")).to_be_visible()
    press(page, "Ask")
    expect(page.get_by_role("alert")).to_contain_text("cannot see")


def test_text_that_the_model_leaves_unread_is_pointed_out(serve, page, siglip, tmp_path):  # noqa: F811
    Image.new("RGB", (64, 64), "red").save(tmp_path / "red.png")
    page.goto(serve(siglip).url)
    page.get_by_label("Add an image").set_input_files(tmp_path / "red.png")
    expect(page.get_by_role("img", name="red.png")).to_be_visible()
    page.get_by_label("State").fill("late parcel")
    for prompt in page.get_by_role("textbox", name="Question", exact=True).all():
        prompt.fill("is it good")  # The tiny model reads only short captions.
    press(page, "Ask")
    expect(page.get_by_text("did not read 2 tokens")).to_be_visible()


def test_upload_review_fit_and_download(serve, page, tickets, tmp_path):
    frame = tickets(90)
    known = frame.with_columns(team=pl.when(pl.int_range(pl.len()) < 60).then("team"))
    known.write_csv(tmp_path / "tickets.csv", separator=";")
    page.goto(f"{serve().url}/#/label")
    page.get_by_label("Choose a file").set_input_files(tmp_path / "tickets.csv")
    expect(page.get_by_role("checkbox", name="text")).to_be_checked()
    press(page, "Learn “team”")
    assert_usable(page)
    press(page, "Answer every row")

    expect(page.get_by_role("region", name="Review")).to_be_focused()
    options = ["billing", "cards", "post"]
    title = page.get_by_role("heading", name="Row").inner_text()
    page.keyboard.press("s")
    expect(page.get_by_role("heading", name="Row")).not_to_have_text(title)
    page.keyboard.press("b")
    expect(page.get_by_role("heading", name="Row")).to_have_text(title)
    assert_usable(page)
    assert {review(page, frame["team"], options) for _ in range(30)} == set(range(60, 90))
    expect(page.get_by_text("Every row is reviewed")).to_be_visible()

    page.get_by_role("link", name="Go to Fit").click()
    page.get_by_label("Guarantee").select_option(label="At most 20% wrong")
    press(page, "Fit")
    expect(page.get_by_text("Accuracy on 30 random rows.")).to_be_visible()
    after = page.get_by_role("listitem").filter(has_text="After").locator(".value").inner_text()
    press(page, "Use this model")
    expect(page.get_by_text("90 rows, answered by fit 1")).to_be_visible()
    expect(page.get_by_label("Rows answered")).to_be_hidden()
    assert_usable(page)
    assert (
        "tickets-fit-1/likelier.json"
        in zipfile.ZipFile(downloaded(page, "Download model")).namelist()
    )
    press(page, "Download table")
    table = pl.read_csv(downloaded(page, "CSV"), infer_schema=False)
    assert table["id"].equals(frame["id"])
    assert table["team_label"].equals(frame["team"])
    sample = table.filter(pl.col("likelier_sample") == "true")
    error = (sample["team_answer"] != sample["team_label"]).mean()
    assert after == f"{1 - error:.0%}"

    page.keyboard.press("Escape")
    page.get_by_role("link", name="Try it in Ask").click()
    page.get_by_label("State").fill("lost stolen card help")
    press(page, "Ask")
    expect(page.get_by_role("article", name="team")).to_contain_text(re.compile("review"))

    page.get_by_role("link", name="Quality").click()
    slider = page.get_by_role("slider", name="Share automated")
    slider.press("End")
    expect(slider).to_have_attribute(
        "aria-valuetext", f"100% automated, {error:.1%} of those wrong"
    )
    expect(page.get_by_role("img", name="Reliability diagram")).to_be_visible()
    assert_usable(page)


@contextmanager
def command(trunk, folder, *flags):
    """`likelier serve` in a process of its own, which is killed with no warning at the end."""
    arguments = [sys.executable, "-m", "likelier", "serve", "--port=0", "--device=cpu", *flags]
    arguments.append(f"--model={trunk('deberta')}")
    with subprocess.Popen(arguments, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            yield next(line for line in server.stderr if line.startswith("Serving")).split()[-1]
        finally:
            server.kill()


def test_a_killed_server_loses_no_label(page, trunk, tickets, client_of, tmp_path):
    frame, options = tickets(30), ["billing", "post", "cards"]
    with command(trunk, tmp_path) as url:
        path = client_of(url).start(frame)
        page.goto(f"{url}/#/label/1")
        rows = [review(page, frame["team"], options) for _ in range(5)]
    page.keyboard.press("1")
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")

    with command(trunk, tmp_path) as url:
        page.goto(f"{url}/#/label/1/rows")
        page.get_by_label("Show").select_option("Reviewed")
        shown = [f"Reviewed: {frame['team'][row]}" for row in sorted(rows)]
        expect(page.get_by_role("table").locator(".badge")).to_have_text(shown)
        assert client_of(url).ok("GET", path)["counts"]["sample"] == 1


def test_one_flag_turns_it_off(trunk, client_of, tmp_path):
    with command(trunk, tmp_path, "--no-workbench") as url:
        paths = ("/health", "/", "/static/main.js", "/workbench/projects")
        assert [client_of(url).get(url + path).status_code for path in paths] == [
            200,
            404,
            404,
            404,
        ]


def test_markup_in_a_table_stays_text(serve, page):
    client, column = serve(), "<b>text</b>"
    path = client.upload(pl.DataFrame({column: [MARKUP] * 3}), "<img src=x>.csv")
    page.goto(f"{client.url}/#/label/1")
    expect(page.get_by_role("heading", level=1)).to_have_text("<img src=x>.csv")
    expect(page.get_by_role("checkbox", name=column)).to_be_checked()
    question = {"type": "choice", "instructions": MARKUP, "criteria": [MARKUP, "<i>"]}
    client.ok("POST", f"{path}/setup", json={"text": [column], "questions": {column: question}})
    page.reload()
    expect(page.get_by_role("region", name="State")).to_have_text(MARKUP)
    page.get_by_role("link", name="Rows").click()
    expect(page.get_by_role("link", name=MARKUP)).to_have_count(3)
    assert page.locator("main :is(script, img, b, i)").count() == 0
    assert page.evaluate("() => window.ran") is None
    assert_usable(page)


def test_a_bad_file_gets_a_useful_message(serve, page, tmp_path):
    (tmp_path / "march.csv").write_text('text,team\nlate,post\n"lost card,cards\nbill,billing\n')
    page.goto(f"{serve().url}/#/label")
    page.get_by_label("Choose a file").set_input_files(tmp_path / "march.csv")
    expect(page.get_by_role("alert")).to_contain_text("march.csv, row 3 has a quotation mark")


def test_a_history_follows_its_edits(serve, page, history_model, tmp_path):
    model, data = history_model("dispute"), simulate("dispute", 3, seed=1)
    data.write(tmp_path / "data")
    page.goto(f"{serve(model).url}/#/histories")
    expect(page.get_by_text("Simulated customers")).to_be_visible()
    press(page, "Use your tables")
    page.get_by_label("Choose the events").set_input_files(tmp_path / "data" / "labels.csv")
    expect(page.get_by_role("alert")).to_contain_text("labels.csv")
    page.get_by_label("Choose the events").set_input_files(tmp_path / "data" / "events.csv")
    expect(page.get_by_role("heading", name="Add your customers")).to_be_visible()
    with page.expect_response("**/v1/systemone") as answered:
        page.get_by_label("Choose the cases").set_input_files(tmp_path / "data" / "labels.csv")

    def follows(answered):
        """The state that was sent, once the page shows the model's answer to it."""
        state = answered.value.request.post_data_json["state"]
        chance = model.decide(state).headline["dispute_probability"]
        expect(page.locator(".figure strong")).to_have_text(f"{chance:.0%}")
        return state

    case, state = data.labels.row(0, named=True), follows(answered)
    assert (state["text"], state["focus"]) == (case["note"], case["transaction_id"])
    expect(page.get_by_role("row").filter(has_text="This case")).to_have_count(1)
    expect(page.locator(".bands li")).to_contain_text(["unlikely", "ambiguous", "likely"])
    assert_usable(page)
    with page.expect_response("**/v1/systemone") as answered:
        page.get_by_role("table").get_by_role("button", name="Remove").first.press("Enter")
    assert len(follows(answered)["events"]) == len(state["events"]) - 1
    expect(page.get_by_role("button", name="Restore")).to_be_focused()
    with page.expect_response("**/v1/systemone") as answered:
        page.get_by_label("Note").fill(MARKUP)
    assert follows(answered)["text"] == MARKUP


def test_each_surface_has_its_own_view(serve, page, history_model):
    url = serve(history_model("collections"), history_model("fraud")).url
    with page.expect_response("**/v1/systemone") as answered:
        page.goto(f"{url}/#/histories/collections")
    dominant = answered.value.json()["x_headline"]["dominant_treatment"]
    expect(page.get_by_role("article")).to_have_count(4)
    expect(page.get_by_role("article", name=dominant)).to_contain_text("Dominant")

    page.get_by_label("Model").select_option("fraud")
    expect(page.get_by_text("Attack probability")).to_be_visible()
    expect(page.get_by_role("article", name="stage").get_by_role("listitem")).to_have_count(5)
    expect(page.get_by_role("article", name="type").get_by_role("listitem")).to_have_count(4)
    assert_usable(page)
