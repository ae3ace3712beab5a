"""The server's page, in a browser."""

import json
import os
import subprocess

import pytest
from browser import chromium, page  # noqa: F401
from servers import MODEL_DIRECTORY, SENTENCE, start_server

import zhner

pytestmark = pytest.mark.slow

MARKUP_TYPE = "<i>T</i>"


@pytest.fixture(scope="module")
def dictionary_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("dictionary") / "terms.tsv"
    path.write_text(f"<b>词</b>\t{MARKUP_TYPE}\n", "utf-8")
    return path


@pytest.fixture(scope="module")
def url(dictionary_path):
    with start_server(f"--dictionary={dictionary_path}") as (_, port):
        yield f"http://127.0.0.1:{port}/"


@pytest.fixture
def demo(page, url):  # noqa: F811
    page.goto(url)
    return page


def submit_text(demo, text=None):
    """Returns the status message."""
    if text is not None:
        demo.fill("textarea", text)
    demo.click("#submit")
    demo.locator("#status", has_not_text="Tagging").wait_for()
    return demo.text_content("#status")


def test_entities_are_highlighted_after_emoji_and_text_stays_text(demo, url, dictionary_path):
    lines = [f"😀👨‍👩‍👧𠮷，{SENTENCE}", "", "  <img src=x onerror=alert(1)> &amp; <b>词</b>  我住在北京"]
    entity_lists = list(zhner.load(MODEL_DIRECTORY, scores=True, dictionary=dictionary_path).tag_many(lines))
    entities = [entity for entity_list in entity_lists for entity in entity_list]
    assert entity_lists[0] and MARKUP_TYPE in {entity["type"] for entity in entities}
    requested_urls = []
    demo.on("request", lambda request: requested_urls.append(request.url))
    demo.reload()
    assert f"1 {MARKUP_TYPE}" in submit_text(demo, "\n".join(lines))
    assert demo.locator("mark span").all_text_contents() == [entity["word"] for entity in entities]
    labels = [f"{entity['type']} {int(100 * entity['score'] + 0.5)}%" for entity in entities]
    assert demo.locator("mark small").all_text_contents() == labels
    assert demo.locator("img, b, i").count() == 0
    demo.locator("mark small").evaluate_all("labels => labels.forEach(label => label.remove())")
    assert demo.locator("#result p").all_text_contents() == lines
    assert requested_urls == [url, f"{url}tag", f"{url}health"]


def test_an_empty_box_sends_nothing(demo):
    submit_text(demo, SENTENCE)
    requests = []
    demo.on("request", lambda request: requests.append(request))
    assert submit_text(demo, "") == submit_text(demo, " \n\u3000") == "Enter some text first."
    assert (demo.locator("mark").count(), requests) == (0, [])


def test_a_types_colour_does_not_depend_on_earlier_requests(demo):
    def get_colours(text):
        demo.reload()
        submit_text(demo, text)
        script = "marks => marks.map(mark => [mark.firstChild.textContent, getComputedStyle(mark).backgroundColor])"
        return dict(demo.locator("mark").evaluate_all(script))

    first, second = get_colours("张三住在北京。\n李四在腾讯工作"), get_colours("李四在腾讯工作\n张三住在北京。")
    assert first == second
    assert len(set(first.values())) == 3


def test_errors_name_their_cause(demo):
    demo.locator("textarea").evaluate(r"textarea => { textarea.value = '北京\ud83d'; }")
    assert "texts[0]: holds a lone surrogate" in submit_text(demo)
    demo.route("**/tag", lambda route: route.fulfill(status=502, content_type="text/html", body="<h1>Down</h1>"))
    assert submit_text(demo) == "HTTP 502 Bad Gateway."
    demo.route("**/tag", lambda route: route.fulfill(status=200, content_type="text/html", body="<h1>Log in</h1>"))
    assert submit_text(demo) == "HTTP 200 OK, but the response is incomplete or not JSON."
    demo.route("**/tag", lambda route: route.abort())
    assert submit_text(demo).startswith("No response from the server")


def test_a_request_without_a_response_times_out(demo):
    demo.clock.install()
    routes = []
    demo.route("**/tag", lambda route: routes.append(route))
    demo.fill("textarea", "北京")
    demo.click("#submit")
    assert demo.text_content("#status") == "Tagging…"
    demo.clock.fast_forward(31_000)
    assert demo.text_content("#status") == "The request timed out after 30 seconds."
    for route in routes:
        route.abort()


def test_the_copied_command_sends_the_same_text_and_the_schema_is_linked(demo):
    lines = [SENTENCE, 'it\'s "$(echo x)" `echo y` \\n %s !!']
    demo.context.grant_permissions(["clipboard-read", "clipboard-write"])
    demo.fill("textarea", "\n".join(lines))
    demo.click("#copy")
    demo.get_by_text("Copied.").wait_for()
    command = demo.evaluate("navigator.clipboard.readText()")
    output = subprocess.run(command, shell=True, check=True, capture_output=True, env=os.environ | {"no_proxy": "*"})
    assert [record["text"] for record in json.loads(output.stdout)] == lines
    with demo.expect_response("**/openapi.json") as response:
        demo.get_by_role("link", name="OpenAPI schema").click()
    assert "/tag" in response.value.json()["paths"]


def test_nothing_overflows_at_390_pixels(demo):
    demo.set_viewport_size({"width": 390, "height": 844})
    assert submit_text(demo, SENTENCE + "x" * 200).startswith("Found")
    assert demo.evaluate("document.documentElement.scrollWidth") == 390
