from hypothesis import given
from hypothesis import strategies as st

from mcp_server.web.charts import HEIGHT, abbreviated, bar_chart

WIDTHS = (60, 600, 3600, 6 * 3600, 86_400, 3 * 86_400, 40 * 86_400)


@given(st.lists(st.integers(0, 10**11), min_size=1, max_size=63), st.sampled_from(WIDTHS))
def test_every_value_has_a_bar_inside_readable_axes(values, seconds):
    chart = bar_chart(1_700_000_000, seconds, values)
    expected = [(1_700_000_000 + place * seconds, value) for place, value in enumerate(values) if value]
    assert [(bar.start, bar.value) for bar in chart.bars] == expected
    assert all(0 <= bar.x <= 100 - chart.bar_width and 0 < bar.height <= HEIGHT for bar in chart.bars)
    assert len({label for _, label in chart.levels}) == 3
    assert 1 <= len(chart.ticks) <= 5 and all(0 <= x <= 100 for x, _ in chart.ticks)


def test_bars_are_to_the_scale_of_the_axis():
    chart = bar_chart(0, 60, [1000, 0, 2500])
    assert chart.levels == [(HEIGHT, "0"), (HEIGHT / 2, "1.5k"), (0, "3k")]
    assert [bar.height for bar in chart.bars] == [HEIGHT / 3, HEIGHT * 5 / 6]


def test_a_large_number_keeps_three_digits():
    assert [abbreviated(number) for number in (999, 12_549, 999_600, 1_250_000)] == ["999", "12.5k", "1M", "1.25M"]
