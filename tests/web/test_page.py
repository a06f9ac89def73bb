"""The page, in headless Chromium."""

import csv
import io
import json
from collections import Counter
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

import flowkb
from tests.support.pages import IN_CHROMIUM, downloaded, enter
from tests.support.turtle import EX

pytestmark = IN_CHROMIUM


def test_the_calls_case_study_from_goal_to_map_by_keyboard(page, served):
    folder, store, _ = served
    page.goto("/")
    for number, words in enumerate(("msisdn", "tower latitude"), 1):
        enter(page, "What do you want to know?", words)
        expect(page.locator(".item")).to_have_count(number)
    page.get_by_role("button", name="Add tower_longitude, at a cost of 0").press("Enter")
    enter(page, "Only where", "duration > :least")
    enter(page, "Into", "map")
    expect(page.locator(".plan").first).to_contain_text("draw_map")
    expect(page.locator(".plan").first.locator(".wanted")).to_contain_text(
        ["msisdn", "tower_latitude", "tower_longitude"]
    )
    page.get_by_role("button", name="Choose plan 1").press("Enter")
    page.get_by_role("button", name="Validate").press("Enter")
    expect(page.locator(".outcome")).to_contain_text("leaves the required option 'path' unset")
    page.get_by_label("draw_map.path").fill("map.html")
    page.get_by_role("textbox", name="least").fill("890")

    # All of that is in the address.
    page.goto(page.evaluate("location.href"))
    page.get_by_role("button", name="Preview rows").press("Enter")
    expect(page.locator("th")).to_have_text(["msisdn", "tower_latitude", "tower_longitude"])
    calls = [line.split(",") for file in (folder / "calls").iterdir() for line in file.read_text().splitlines()[1:]]
    long_calls = [each[0] for each in calls if int(each[4]) > 890 and each[2] < "T060"]
    assert {*page.locator("td:first-child").all_inner_texts()} <= {*long_calls} and page.locator(
        "tbody tr"
    ).count() == min(len(long_calls), 20)
    for name, file in (("Download xLM", "flow.xlm"), ("Download the program", "flow.py")):
        with page.expect_download() as download:
            page.get_by_role("button", name=name).press("Enter")
        download.value.save_as(folder / file)
    assert "flowkb.Program(" in (folder / "flow.py").read_text()
    flowkb.run(store, folder / "flow.xlm", options={"least": 890})
    assert f"{len(long_calls)} rows at" in Path(folder / "map.html").read_text()


def test_a_field_is_chosen_for_a_plain_goal(page):
    page.goto("/?goal=station_name&goal=ride_time")
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_role("button", name="Preview rows").click()
    expect(page.get_by_role("radio").first).to_be_focused()
    page.get_by_role("radio", name="finish").check()
    page.get_by_role("button", name="Preview rows").click()
    expect(page.get_by_role("row", name="Observatory")).to_contain_text("1260")


def test_order_limit_and_text_that_stays_text(page, markup):
    page.goto("/?goal=rider&goal=sum(ride_time) as time")
    enter(page, "In order of", "time desc")
    enter(page, "Rows at most", "1")
    page.get_by_label("Keep empty groups").check()
    enter(page, "Only where", "rider <> '{}'".format(markup.replace("'", "''")))
    expect(page.locator(".plan").first).to_contain_text("<img src=x")
    expect(page.get_by_role("button", name="Add station_name")).to_contain_text("?")
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_role("button", name="Preview rows").click()
    expect(page.locator("td")).to_have_text(["R2", "1260"])
    expect(page.locator(".outcome")).to_contain_text("over the rows of trips")
    for flag in ("--order-by 'time desc'", "--limit 1", "--empty-groups"):
        expect(page.locator(".shell")).to_contain_text(flag)
    assert page.locator(".results img").count() == 0


def test_totals_meanings_roles_and_dead_ends(page):
    page.goto("/?goal=station_name&goal=ride_time")
    page.get_by_label("Total of ride_time").select_option("sum")
    expect(page.locator(".meaning")).to_have_count(2)
    expect(page.locator(".results")).to_contain_text("can mean several things")
    page.locator(".plan", has_text="the finish's station_name").get_by_role("button").click()
    page.get_by_role("button", name="Preview rows").click()
    expect(page.get_by_role("row", name="Observatory")).to_contain_text("1260")
    enter(page, "Only where", "ride_time > 1300")
    page.get_by_label("Edit where 1").fill("ride_time > 1000")
    page.keyboard.press("Enter")
    expect(page.locator(".plan").first).to_contain_text("ride_time > 1000")
    page.get_by_label("Role of station_name").select_option(label="the start's")
    expect(page.locator(".plan")).to_have_count(1)
    expect(page.locator(".plan")).to_contain_text("@start")
    enter(page, "Never using", "stations")
    expect(page.locator(".dead-end")).to_contain_text("“Never using” stations rules it out")
    page.go_back()
    expect(page.locator(".plan")).to_have_count(1)


def test_what_is_on_the_screen_is_what_is_asked(page):
    page.goto("/?goal=station_name@start&goal=sum(ride_time)")
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_text("option with a default").click()
    page.get_by_label("join.kind").select_option("inner")
    page.get_by_label("Engine").select_option("spark")
    page.reload()
    expect(page.get_by_label("join.kind")).to_be_visible()
    expect(page.get_by_label("Engine")).to_have_value("spark")
    page.get_by_label("Total of ride_time").select_option("max")
    expect(page.locator(".shell")).to_contain_text("max(ride_time)")
    expect(page.locator(".shell")).not_to_contain_text("inner")

    # There is no Enter, and one click.
    page.get_by_label("Only where", exact=True).fill("ride_time > 1200")
    page.get_by_role("button", name="Show the result").click(delay=100)
    expect(page.locator("td.number")).to_have_text(["1260"])
    page.get_by_label("Edit where 1").fill("ride_time = 540")
    page.get_by_role("button", name="Preview rows").click(delay=100)
    expect(page.locator("td.number")).to_have_text(["540"])

    page.route("**/api/search*", lambda route: route.abort())
    page.get_by_label("What do you want to know?").fill("rider")
    expect(page.get_by_role("alert")).to_contain_text("The server is not responding")


def test_a_whole_result_is_paged_sorted_drawn_and_downloaded(page, served):
    seconds = Counter()
    for file in (served[0] / "calls").iterdir():
        for call in csv.DictReader(file.read_text().splitlines()):
            if int(call["seconds"]) >= 100:
                seconds[call["tower"]] += int(call["seconds"])
    page.goto("/?goal=tower_id")
    enter(page, "What do you want to know?", "total duration")
    page.get_by_label("Field to test").select_option("duration")
    page.get_by_label("Test", exact=True).select_option(label="is at least")
    enter(page, "Value", "100")
    expect(page.locator(".plan").first).to_contain_text("duration >= 100")
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_role("button", name="Show the result").click()
    expect(page.locator(".count")).to_have_text(f"{len(seconds)} rows")
    page.get_by_role("button", name="Next").click()
    expect(page.locator("td:first-child")).to_have_text(sorted(seconds)[25:50])
    assert len(downloaded(page, "Download CSV").read_text().splitlines()) == len(seconds) + 1

    page.get_by_label("Rows to keep").select_option("5")
    expect(page.locator("td.number")).to_have_text([str(total) for _, total in seconds.most_common(5)])
    expect(page.locator(".chart rect")).to_have_count(5)


def test_data_in_a_format_with_a_constraint_is_downloaded_as_cwl(page):
    page.goto("/?goal=Report%26HTML")
    enter(page, "Starting from fields that I have", "Sequence")
    expect(page.locator(".item")).to_have_count(2)
    enter(page, "Starting from fields that I have", "FASTQ")
    expect(page.locator(".item").last).to_contain_text("Sequence in FASTQ")
    page.get_by_label("Constraints on the steps").select_option(label="Some step is A")
    enter(page, "It is not added until you give A", "to_fasta")
    expect(page.locator(".item").last).to_contain_text("Some step is")
    page.get_by_role("button", name="Choose plan 1").click()
    expect(page.locator(".shell")).to_contain_text("--include to_fasta")
    assert not page.get_by_label("have.path").is_visible()
    expect(page.locator(".chosen")).to_contain_text("tools that flowkb does not run itself")
    for name in ("Show the result", "Download the program"):
        expect(page.get_by_role("button", name=name)).to_have_count(0)
    expect(page.get_by_label("have.path")).to_have_count(0)
    assert "run: tools/to_fasta.cwl" in downloaded(page, "Download CWL").read_text()


def test_a_plan_that_flowkb_runs_asks_for_the_file_of_the_fields_that_one_has(page):
    page.goto("/?goal=terrain&have=altitude")
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_label("have.path").fill("stations.csv")
    assert "stations.csv" in downloaded(page, "Download the program").read_text()


def test_the_other_views_and_text_that_stays_text(page, markup):
    page.goto("/?goal=odd")
    expect(page.locator(".plan")).to_contain_text("<b>odd</b>")
    page.get_by_role("link", name="Catalogue").click()
    expect(page.locator(".listing")).not_to_contain_text("call_records")
    page.get_by_role("link", name="network_calls").click()
    expect(page.locator("article")).to_contain_text(markup)
    page.locator("dd").get_by_role("link", name="price", exact=True).click()
    expect(page.locator("article")).to_contain_text("per_minute")
    page.get_by_role("button", name="Types").click()
    page.locator("summary", has_text="duration").press("Enter")
    expect(page.locator(".tree .tree")).to_contain_text("ride_time")
    page.get_by_role("link", name="Flows").click()
    page.get_by_role("link", name="odd").click()
    expect(page.locator(".prose")).to_contain_text(markup)
    assert page.get_by_role("img", name="A drawing").evaluate("image => image.decode().then(() => image.naturalWidth)")
    assert downloaded(page, "Download the drawing").read_text().count("<svg") == 1
    page.get_by_role("link", name="SPARQL").click()
    run_query(page, "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i }")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_text("The query was stopped.")).to_be_visible()
    page.get_by_role("button", name="Every field that holds").click()
    expect(page.locator("tbody")).to_contain_text("finish")
    page.get_by_label("Query").fill("ASK { ?pe fk:provide ?type }")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("p.beware")).to_contain_text("Did you mean fk:provides?")
    assert page.title() == "SPARQL · flowkb" and not page.locator("img[src=x]").count()


@pytest.mark.parametrize(
    "address",
    [
        "?goal=rider&goal=terrain&where=rider<>'R1'",
        "?view=catalogue&name=photo_feed",
        "?view=tables",
        "?view=sparql&query=SELECT*{?s ?p ?o}LIMIT 3",
    ],
)
def test_nothing_is_wider_than_a_narrow_screen(page, address):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"/{address}")
    expect(page.locator("article, table").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_a_metric_is_picked_and_a_plain_goal_is_previewed_under_its_names(page):
    page.goto("/?goal=rider")
    enter(page, "What do you want to know?", "time ridden")
    expect(page.locator(".item")).to_have_count(2)
    expect(page.get_by_label("Total of Time ridden")).to_have_count(0)
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_role("button", name="Preview rows").click()
    expect(page.get_by_role("row", name="R2")).to_contain_text("1260")

    page.goto("/?goal=station_name")
    page.get_by_role("button", name="Add altitude").click()
    expect(page.locator(".plan").first).to_contain_text("altitude")
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_role("button", name="Preview rows").click()
    expect(page.locator("th")).to_have_text(["station_name", "altitude"])


def test_no_message_names_a_flag(page):
    page.goto("/?goal=height_in_words")
    page.get_by_role("button", name="Choose plan 1").click()
    page.get_by_role("button", name="Preview rows").click()
    expect(page.get_by_role("alert")).to_contain_text("it can set such rows aside")
    expect(page.get_by_role("alert")).not_to_contain_text("--")
    for said, shown in {
        "Say which: --set a.sheet=NAME.": "Say which: the option a.sheet=NAME.",
        "It needs a type. `kb plan --explore` shows those.": "It needs a type.",
        "--limit is 1.5. Raise --timeout.": "“Rows at most” is 1.5.",
    }.items():
        assert page.evaluate("async (text) => (await import('/static/words.js')).inOurWords(text)", said) == shown


def test_the_catalogue_links_by_iri_names_replacements_and_proves(page):
    page.goto("/?view=catalogue")
    page.get_by_label("Search the catalogue").fill("gait")
    expect(page.locator(".entries small")).to_have_text(["gait_1", "gait_2", "gait_0"])
    page.locator(".entries li", has_text="obsolete").get_by_role("link").click()
    replacements = page.locator("dd .chip")
    expect(replacements).to_have_text(["Gaitgait_2", "Gaitgait_1"])
    replacements.get_by_role("link").first.click()
    expect(page.locator("article code")).to_have_text(f"{EX}gait_2")

    page.goto("/?view=catalogue&name=trips")
    page.get_by_role("button", name="Why: can feed price").click()
    expect(page.locator(".proof")).to_contain_text("its output seconds meets the input seconds")
    for address in page.locator("dd a").evaluate_all("links => links.map((link) => link.href)"):
        assert parse_qs(urlsplit(address).query)["name"][0].startswith(("http", "urn:"))
    page.locator("dd div", has_text="seconds:").get_by_role("link", name="ride_time").click()
    page.get_by_role("button", name="Why: is a duration").click()
    expect(page.locator(".proof")).to_contain_text("stated in bikes.ttl, line 12")
    enter(page, "is it a …?", "altitude")
    expect(page.locator(".proof.refuted")).to_contain_text("ride_time is not")


def test_the_tables_are_drawn_together_and_around_one(page):
    page.goto("/?view=tables")
    expect(page.locator(".joins .node")).to_have_count(4)
    expect(page.locator(".join-lists li")).to_have_count(3)
    page.locator(".joins").get_by_role("link", name="stations").click()
    expect(page.locator(".joins .node text")).to_have_text(["stations", "trips"])
    expect(page.locator(".join-lists code")).to_have_text(["start = id", "finish = id"])
    page.get_by_role("link", name="See its fields").click()
    page.get_by_role("link", name="See how it joins").click()
    expect(page.locator(".joins .centre text")).to_have_text("stations")


def test_a_drawing_is_fitted_and_zoomed(page):
    page.set_viewport_size({"width": 1000, "height": 300})
    page.goto("/?view=flows")
    page.get_by_role("link", name="odd").click()
    assert "name=urn" in page.url
    picture = page.get_by_role("img", name="A drawing of odd")
    picture.evaluate("image => image.decode()")
    is_in_view = "({parentElement: frame}) => frame.scrollHeight <= frame.clientHeight + 5"
    fitted = picture.bounding_box()
    assert picture.evaluate(is_in_view)
    page.get_by_role("button", name="Zoom in").click()
    assert picture.bounding_box()["height"] == pytest.approx(fitted["height"] * 1.4, abs=3)
    assert not picture.evaluate(is_in_view)
    page.get_by_role("button", name="Zoom out").click()
    assert picture.bounding_box()["height"] == pytest.approx(fitted["height"], abs=3)
    page.get_by_role("button", name="Zoom in").click()
    page.get_by_role("button", name="Fit").click()
    assert picture.evaluate(is_in_view)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download xLM").click()
    assert download.value.suggested_filename == "odd.xlm"


def run_query(page, text):
    page.get_by_label("Query").fill(text)
    page.get_by_role("button", name="Run", exact=True).click()


def test_a_query_marks_its_error_links_its_names_and_downloads_whole(page, served):
    page.goto("/?view=sparql")
    run_query(page, 'SELECT * {\n  BIND ("🚲🚲" AS ?x) ?pe a nowhere:pe }')
    expect(page.locator(".editor mark")).to_have_text("nowhere:pe")
    expect(page.get_by_role("alert")).to_contain_text("Line 2, column 27")
    page.keyboard.type("x")
    expect(page.locator(".editor mark")).to_have_count(0)

    query = 'SELECT ?text ?s ?p ?o { ?s ?p ?o BIND ("=1+1" AS ?text) } LIMIT 1200'
    run_query(page, query)
    expect(page.locator(".count")).to_have_text("The first 1,000 of 1,200 rows")
    rows = list(csv.DictReader(io.StringIO(downloaded(page, "Download CSV").read_bytes().decode(), newline="")))
    assert [(row["text"], row["p"]) for row in rows] == [("'=1+1", row[2]) for row in flowkb.query(served[1], query)]
    assert len(json.loads(downloaded(page, "Download JSON").read_bytes())["results"]["bindings"]) == 1200

    run_query(
        page,
        "CONSTRUCT { bike:trips fk:file ?file , ?text } { bike:trips fk:file ?file BIND (STR(bike:price) AS ?text) }",
    )
    expect(page.locator(".count")).to_have_text("2 triples")
    assert '"trips.csv"' in downloaded(page, "Download Turtle").read_text()
    expect(page.locator("td a")).to_have_text(["bike:trips", "bike:trips"])
    page.locator("td a").first.click()
    expect(page.locator("article")).to_contain_text("One row for each hire.")


def test_a_page_of_a_named_origin_can_query_and_cannot_preview(browser, served, other_site):
    script = """async ([url, type, body]) => {
        const reply = await fetch(url, { method: "POST", headers: { "Content-Type": type }, body }).catch(() => null);
        return reply?.json() ?? "refused";
    }"""
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(other_site)
        assert page.evaluate(script, [f"{served[2]}sparql", "application/sparql-query", "ASK {}"])["boolean"]
        assert page.evaluate(script, [f"{served[2]}api/preview", "application/json", '{"goal": "rider"}']) == "refused"
