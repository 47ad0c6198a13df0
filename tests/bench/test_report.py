from xml.etree import ElementTree

from bench import report
from bench.chart import chart
from bench.rig import Trial
from bench.trials import Outcome


def judged(workload, link="geo", **results):
    """Each result is a contender's measures, or the reason why it failed."""
    return report.rows(
        [
            Outcome(Trial(workload, link, name), failure=result)
            if isinstance(result, str)
            else Outcome(Trial(workload, link, name), result)
            for name, result in results.items()
        ]
    )


def spent(size):
    return {"python_bytes": size}


def test_the_ratio_is_to_the_better_baseline():
    [row] = judged("pages", browser=spent(300), ziproxy=spent(180), artour=spent(100))
    assert (row.ratio, row.bar_met, row.goal_met) == (1.8, True, False)


def test_no_bar_is_met_while_a_baseline_is_left_out():
    [row] = judged("pages", ziproxy=spent(900), artour=spent(100))
    assert row.bar_met is None


def test_a_failed_trial_misses_its_bar():
    row = judged("pages", browser=spent(300), ziproxy=spent(300), artour="a body was wrong")[0]
    assert "failed" in report.table([row]) and row.bar_met is False


def test_a_bar_does_not_apply_on_another_link():
    [row] = judged("pages", "fast", browser=spent(300), ziproxy=spent(300), artour=spent(100))
    assert row.ratio == 3 and row.bar is None


def test_smaller_photographs_do_not_count_if_they_look_worse():
    size, likeness = judged(
        "photos",
        browser={"samples_bytes": 3000, "samples_ssim": 1},
        ziproxy={"samples_bytes": 900, "samples_ssim": 0.9},
        artour={"samples_bytes": 100, "samples_ssim": 0.89},
    )
    assert size.ratio == 9 and size.bar_met is likeness.bar_met is False


def test_the_chart_names_each_ratio():
    [row] = judged("pages", browser=spent(300), ziproxy=spent(180), artour=spent(100))
    texts = list(ElementTree.fromstring(chart({"rows": [vars(row)]})).itertext())
    assert "1.80×" in texts and f"{row.title} (geo)" in texts
