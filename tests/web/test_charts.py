from bs4 import BeautifulSoup

from gridtally.web.charts import ChartSeries, largest, lines, ranking


def test_a_value_between_two_gaps_is_drawn():
    series = [ChartSeries("Lone", [None, 4, None]), ChartSeries("Joined", [1, 2, 3])]
    drawing = BeautifulSoup(lines("Load", "CPUs", "Time", ["a", "b", "c"], series).svg, "html.parser")
    assert (len(drawing.select(".series.c0 circle")), len(drawing.select(".series.c1 circle"))) == (1, 0)


def test_a_ranking_keeps_whole_names_as_text_and_counts_a_large_refund_as_large():
    name = "<b>" + "long_" * 30
    rows = [
        ChartSeries("a", [1]),
        ChartSeries(name, [40]),
        ChartSeries("refunded", [-9]),
        ChartSeries("b", [3]),
    ]
    drawing = BeautifulSoup(ranking("Used", "h", "Project", ["Used"], largest(rows, 3)).svg, "html.parser")
    assert [(item.bdi.text, item.rect["width"], item.find("text").text) for item in drawing("li")] == [
        (name, "100.00%", "40"),
        ("refunded", "0.00%", "-9"),
        ("2 others", "10.00%", "4"),
    ]
