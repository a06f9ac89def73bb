import json
import shutil
from http.server import BaseHTTPRequestHandler

import pytest
import urllib3
from playwright.sync_api import sync_playwright

import flowkb
from examples.case_studies import made_data
from tests.support.flows import EXAMPLES
from tests.support.servers import kb_server, web_server
from tests.support.turtle import HEADER

MARKUP = "<img src=x onerror=\"document.title='run'\"></script>"
#: The case study of calls, with its files declared, and text that would be code in a page.
CATALOGUE = f"""
ex:network_calls a mlv:pe ; fk:file "calls" ; rdfs:comment {json.dumps(MARKUP)} ;
    mlv:output [ mlv:parameter [ rdfs:label "caller" ; a type:msisdn ] , [ rdfs:label "tower" ; a type:tower_id ] , [ rdfs:label "seconds" ; a type:duration ] ] .
ex:network_towers a mlv:pe ; fk:file "towers.csv" ;
    mlv:output [ fk:key ( "tower_id" ) ; mlv:parameter [ rdfs:label "tower_id" ; a type:tower_id ] ,
        [ rdfs:label "latitude" ; a type:tower_latitude ] , [ rdfs:label "longitude" ; a type:tower_longitude ] ] .
pe:call_records owl:deprecated true . pe:tower_locations owl:deprecated true .
ex:odd a mlv:type ; rdfs:label {json.dumps(MARKUP.replace("<", "[").replace(">", "]") + "<b>odd</b>")} ; fk:dataType "string" .
ex:oddity a mlv:pe ; rdfs:label {json.dumps(MARKUP)} ; fk:option [ rdfs:label "where_from" ; fk:dataType "string" ; fk:default {json.dumps(MARKUP)} ] ;
    mlv:input [ mlv:parameter [ rdfs:label "seconds" ; a type:msisdn ] ] ;
    mlv:output [ mlv:parameter [ rdfs:label {json.dumps(MARKUP)} ; a ex:odd ; fk:expression "where_from" ] ] .
ex:ridden a fk:Metric ; rdfs:label "Time ridden" ; fk:expression "sum(ride_time)" .
ex:gait_1 a mlv:type ; rdfs:label "Gait" . ex:gait_2 a mlv:type ; rdfs:label "Gait" .
ex:gait_0 a mlv:type ; rdfs:label "Gait" ; owl:deprecated true ; dcterms:isReplacedBy ex:gait_2 ;
    <http://www.geneontology.org/formats/oboInOwl#consider> ex:gait_1 .
ex:height_in_words a mlv:type ; fk:dataType "string" .
ex:failing a mlv:pe ; mlv:nativeCode "bike_functions:price" ;
    mlv:input [ mlv:parameter [ rdfs:label "seconds" ; a <https://example.org/bikes#terrain> ] ] ;
    fk:option [ rdfs:label "per_minute" ; fk:dataType "integer" ; fk:default 1 ] ;
    mlv:output [ mlv:parameter [ rdfs:label "words" ; a ex:height_in_words ] ] .
"""


class EmptyPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def other_site():
    """The origin of a page that is not flowkb's."""
    with web_server(EmptyPage) as origin:
        yield origin


@pytest.fixture(scope="session")
def served(tmp_path_factory, other_site):
    """The folder, the store and the URL of a server that allows previews, and two origins."""
    folder = tmp_path_factory.mktemp("served")
    shutil.copytree(EXAMPLES / "bikes", folder, dirs_exist_ok=True)
    made_data.calls(folder)
    (folder / "calls.ttl").write_text(HEADER + CATALOGUE)
    shutil.copytree(EXAMPLES / "reads", folder, dirs_exist_ok=True)
    files = [folder / name for name in ("bikes.ttl", "calls.ttl", "terms.ttl", "tools")]
    flowkb.register(store := flowkb.init_store(folder / ".kb"), files)
    flowkb.write_flow(flowkb.assemble(flowkb.plan(store, "odd").plans[0]), folder / "odd.xlm")
    flowkb.register(store, folder / "odd.xlm")
    shutil.copy(folder / "odd.xlm", folder / "unregistered.xlm")
    origins = ["--allow-origin", other_site, "--allow-origin", "HTTPS://Yasgui.example:443/"]
    with kb_server("--allow-preview", *origins, folder=folder) as (url, _):
        yield folder, store, url


@pytest.fixture
def call(served):
    return lambda method, path, **more: urllib3.request(method, served[2] + path, retries=False, timeout=120, **more)


@pytest.fixture
def markup():
    return MARKUP


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(browser, served):
    """It fails the test if a script throws, or anything is asked of another server."""
    faults = []
    with browser.new_context(base_url=served[2]) as context:
        opened = context.new_page()
        opened.on("pageerror", faults.append)
        opened.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        opened.on(
            "request",
            lambda request: request.url.startswith((served[2], "data:", "blob:")) or faults.append(request.url),
        )
        yield opened
    assert faults == []
