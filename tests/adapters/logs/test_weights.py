from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from adapters.logs.weights import Line, weigh
from rules.domain.window import Window

WINDOW = Window(since=-300, start=0, end=300, resolution=60)


@given(st.lists(st.tuples(st.integers(-300, 299), st.sampled_from(["sample", "single", "unread"]))))
def test_weights_add_up_to_the_true_counts_and_stay_on_their_side_of_the_start(drawn):
    roles = [*drawn, (-1, "sample"), (299, "sample")]
    lines = [Line(time, role, f"{time}/{number}") for number, (time, role) in enumerate(roles)]
    counts = Counter(WINDOW.interval_of(line.time) for line in lines)
    sample, singles = ([line for line in lines if line.text == role] for role in ("sample", "single"))
    totals = Counter()
    for line, weight in weigh(counts, sample, singles, WINDOW):
        totals[WINDOW.interval_of(line.time)] += weight
        assert line.text == "sample" or weight == 1
        assert (line.time < 0) == line.place.startswith("-")
    assert totals == counts
