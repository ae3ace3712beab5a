import pytest
from browser import chromium, page  # noqa: F401
from evaluations import EVERY_CATEGORY, build_evaluation

from zhner.annotation.spans import Sentence
from zhner.scoring import bootstrap_f1_interval
from zhner.training.diagnosis import diagnose_history
from zhner.training.job import Epoch
from zhner.training.report import render_report
from zhner.training.report.page import MAX_LISTED_ERRORS

HISTORY = [Epoch(number, 1.0, 20.0 * number, 19.0 * number, 9.0, 8 / number, 9 / number) for number in range(1, 5)]
PERFECT = build_evaluation(("北京", [(0, 2, "LOC")], [(0, 2, "LOC", 1.0)]))


@pytest.fixture
def open_report(page, tmp_path):  # noqa: F811
    """Opens a report from a file, and checks that it requests nothing else."""
    path, requested_urls = tmp_path / "report.html", set()
    page.on("request", lambda request: requested_urls.add(request.url))

    def render_and_open(evaluations, history=(), mentions=None):
        path.write_bytes(render_report(evaluations, history, mentions))
        page.goto(path.as_uri())
        return page

    yield render_and_open
    assert requested_urls == {path.as_uri()}


def get_texts(report, selector):
    return report.locator(f"section:visible {selector}").all_text_contents()


@pytest.mark.slow
def test_tables_curves_and_tabs(open_report):
    report = open_report({"dev": EVERY_CATEGORY, "test": PERFECT}, HISTORY, {"北京", "华为"})
    assert report.inner_text(".diagnosis") == diagnose_history(HISTORY)
    assert report.locator("svg circle").count() == 4 * len(HISTORY)
    assert report.locator(".axis-label").all_text_contents() == ["Epoch", "Loss (log scale)", "Epoch", "F1 (%)"]
    y_coordinates = [circle.bounding_box()["y"] for circle in report.locator("g.train circle").all()]
    assert y_coordinates == sorted(set(y_coordinates))  # The loss decreases.
    low, high = bootstrap_f1_interval(EVERY_CATEGORY.sentences, EVERY_CATEGORY.spans)
    assert low < 22.22 < high
    assert report.inner_text(".interval") == f"95% interval {low:.2f}–{high:.2f}"
    assert get_texts(report, ".scores thead th")[1:] == [
        *("Precision %", "Recall %", "F1 %"),
        *("Gold", "Predicted", "Correct"),
    ]
    assert get_texts(report, ".scores tfoot td") == ["20.00", "25.00", "22.22", "4", "5", "1"]
    assert get_texts(report, ".novelty tbody td:nth-child(3)") == ["50.00", "0.00"]
    assert get_texts(report, ".confusion th + th") == ["LOC", "ORG", "PER", "wrong boundary", "missed"]
    assert get_texts(report, ".confusion tr:nth-child(2) > *") == ["ORG", "", "", "1", "1", ""]
    report.click("nav button:has-text('test')")
    assert get_texts(report, ".scores tfoot .bar") == ["100.00"]
    assert get_texts(report, "output") == ["Showing 0 of 0."]


@pytest.mark.slow
def test_filters_combine(open_report):
    report = open_report({"test": EVERY_CATEGORY})
    assert get_texts(report, "li .category") == ["wrong type", "wrong boundary", "spurious", "missed"]
    assert get_texts(report, "li .score") == ["confidence 0.90", "confidence 0.70", "confidence 0.00", ""]
    assert get_texts(report, "li .location")[0] == "file.txt:4"
    report.select_option("[name=type]", "ORG")
    assert get_texts(report, "li .category") == ["wrong type", "wrong boundary"]
    report.select_option("[name=category]", "wrong boundary")
    assert get_texts(report, ".gold mark") == ["北京大学"]
    assert get_texts(report, ".predicted mark") == ["北京", "大学"]
    report.fill("[name=query]", "手机")
    assert get_texts(report, "li") == []
    report.select_option("[name=category]", "")
    assert get_texts(report, ".sentence") == ["华为发布手机"] * 2


@pytest.mark.slow
def test_back_and_reload_restore_the_tab_the_filters_and_the_list(open_report, tmp_path):
    report = open_report({"dev": PERFECT, "test": EVERY_CATEGORY})
    report.click("nav button:has-text('test')")
    report.select_option("#test [name=type]", "PER")
    report.select_option("#test [name=category]", "missed")
    report.fill("#test [name=query]", "张三")
    report.goto("about:blank")
    for navigate in (report.go_back, report.reload):
        navigate()
        assert [control.input_value() for control in report.locator("[name]:visible").all()] == [
            "missed",
            "PER",
            "张三",
        ]
        assert get_texts(report, "li mark") == ["张三"]
    (tmp_path / "report.html").write_bytes(render_report({"dev": EVERY_CATEGORY}, [], None))
    report.reload()
    assert get_texts(report, "output") == ["Showing 4 of 4."]


@pytest.mark.slow
def test_precision_recall_and_f1_are_visible_at_390_pixels(open_report):
    cases = [("北京", [(0, 2, name)], [(0, 2, name, 1.0)]) for name in ["A_VERY_LONG_TYPE_NAME" * 2, *["LOC"] * 1200]]
    report = open_report({"dev": build_evaluation(*cases), "test": EVERY_CATEGORY}, HISTORY, {"北京"})
    report.set_viewport_size({"width": 390, "height": 844})
    for table in ("#dev .scores", "#dev .novelty"):
        container, f1_cell = (report.locator(selector).first.bounding_box() for selector in (table, f"{table} .bar"))
        assert f1_cell["x"] + f1_cell["width"] <= container["x"] + container["width"] <= 390
    assert report.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.slow
def test_text_and_type_names_stay_text(open_report):
    text, entity_type = "</script><!--<script><i>{{ 1 + 1 }}&amp;\u2028\0", '"><i>{{ name }}&lt;'
    report = open_report({"test": build_evaluation((text, [(0, 9, entity_type)], [(0, 9, "items", 0.5)]))})
    report.select_option("[name=type]", entity_type)
    report.fill("[name=query]", "{{ 1 + 1 }}")
    assert get_texts(report, ".gold .sentence") == [text]
    assert report.get_attribute(".gold mark", "data-type") == entity_type
    assert get_texts(report, ".scores tbody th") == [entity_type, "items"]
    assert get_texts(report, ".confusion th + th")[:2] == [entity_type, "items"]
    assert report.locator("i").count() == 0


@pytest.mark.slow
def test_overlapping_gold_spans_get_a_row_each(open_report):
    report = open_report({"test": build_evaluation(("北京大学", [(0, 2, "LOC"), (0, 4, "ORG")], [(1, 3, "ORG", 0.5)]))})
    assert get_texts(report, ".sentence") == ["北京大学"] * 3
    assert get_texts(report, ".gold mark") == ["北京", "北京大学"]


@pytest.mark.slow
def test_a_document_is_shown_as_excerpts_and_searched_in_full(open_report):
    text = "😀" * 5000 + "𠮷田" + "。" * 5000 + "İ End"
    report = open_report({"test": build_evaluation((text, [(5000, 5002, "PER"), (6000, 9000, "LONG")], []))})
    assert get_texts(report, ".sentence") == ["…" + "😀" * 40 + "𠮷田" + "。" * 40 + "…", "…" + "。" * 240 + "…"]
    assert get_texts(report, "mark")[0] == "𠮷田"
    assert report.content().count("𠮷田" + "。" * 5000) == 1
    report.fill("[name=query]", "end")
    assert get_texts(report, ".match mark") == ["End", "End"]
    report.fill("[name=query]", "…")
    assert get_texts(report, "li") == []


@pytest.mark.slow
def test_many_errors_of_many_types_are_all_counted_and_rendered_a_page_at_a_time(open_report):
    cases = [("我住在北京", [(3, 5, f"T{n % 200}")], [(2, 5, f"T{n % 199}", n / 25_000)]) for n in range(25_000)]
    report = open_report({"test": build_evaluation(*cases)})
    assert "wrong boundary (25,000)" in get_texts(report, "[name=category] option")
    assert f"Only {MAX_LISTED_ERRORS:,} are listed" in get_texts(report, ".note")[-1]
    report.click(".more")
    assert get_texts(report, "output") == [f"Showing 100 of {MAX_LISTED_ERRORS:,}."]


@pytest.mark.parametrize(
    ("history", "chart_count", "has_diagnosis"),
    [
        ([], 0, False),
        ([Epoch(1, 1.0, 80.0, None)], 0, False),
        (HISTORY[:1], 0, True),
        ([Epoch(number, 1.0, 0.0, None, 0.0, 0.0, 0.0) for number in (1, 2)], 2, True),
        ([Epoch(number, 1.0, 100.0, 100.0, 1.0, float("inf"), 1.0) for number in (1, 2)], 2, True),
    ],
)
def test_short_and_constant_histories(history, chart_count, has_diagnosis):
    html = render_report({"dev": build_evaluation(("没有实体", [], []))}, history, None).decode()
    assert (html.count("<svg"), 'class="diagnosis"' in html) == (chart_count, has_diagnosis)
    assert "training mentions is not available" in html


def test_a_file_name_that_is_not_utf8():
    sentences = [Sentence(text, spans, "\udcb2\udce2.txt:1") for text, spans, _ in EVERY_CATEGORY.sentences]
    assert "??.txt:1" in render_report({"test": EVERY_CATEGORY._replace(sentences=sentences)}, [], None).decode()
