"""The report's page, in Chromium."""

from tests.analytics.samples import summary, traffic, write_summaries
from wireshift.schemas.records import Lost, TargetResult, Timings, TokenUsage

MARKUP = "</script><img src=x><a href='/'><b>b</b></a> &lt; {{ 7 }} %{x}"


async def open_report(page, run_report, tmp_path, summaries):
    write_summaries(tmp_path / "summaries.jsonl", summaries)
    assert run_report(tmp_path, "--html", tmp_path / "new" / "page.html").exit_code == 0
    await page.goto((tmp_path / "new" / "page.html").as_uri())
    await page.wait_for_selector("body[data-drawn]")


async def test_the_page_draws_every_chart_with_no_network(page, run_report, tmp_path):
    summaries = list(traffic(2000))
    await open_report(page, run_report, tmp_path, summaries)

    for chart in "timeline", "outcomes", "tokens", "first_token", "pace":
        assert await page.locator(f"#chart-{chart} .bars .point").count() >= 6
    assert await page.locator("#chart-cut_short .heatmaplayer image").count() == 1
    drawn = "document.getElementById('chart-timeline').data.flatMap(bars => bars.y).reduce((a, b) => a + b)"
    assert await page.evaluate(drawn) == 2000
    at_limit = sum(each.outcome == "length" for each in summaries)
    assert f"{at_limit} of 2,000" in await page.inner_text("#figures")
    assert await page.locator("#by_model tbody tr").count() == 6
    assert "stream_truncated" in await page.inner_text("#problems")
    assert [url for url in page.requests if not url.startswith("data:")] == [page.url]
    assert page.faults == []

    await page.set_viewport_size({"width": 390, "height": 800})
    await page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


async def test_names_stay_text_on_the_page(page, run_report, tmp_path):
    named = summary(
        MARKUP,
        model=MARKUP,
        raw_finish_reason=MARKUP,
        labels={MARKUP: MARKUP},
        usage=TokenUsage(output_tokens=1),
        timings=Timings(first_token_ms=1),
        targets={MARKUP: TargetResult(status="failed", error=Lost(code="unsupported_content", field=MARKUP))},
    )
    await open_report(page, run_report, tmp_path, [named, summary(model="2026")])

    for table in "by_model", "by_label", "finish_reasons", "problems", "tokens", "speed":
        assert MARKUP in await page.inner_text(f"#{table}")
    for chart in "outcomes", "cut_short", "tokens":
        assert sorted(await page.locator(f"#chart-{chart} .ytick").all_text_contents()) == ["2026", MARKUP]
    assert await page.locator("main img, main a, main b").count() == 0
    assert page.faults == []
