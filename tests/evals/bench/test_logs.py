import pytest

from evals.bench.logs import LAYOUTS, our_seconds, synthetic_lines, write_log
from tests.support.log_lines import group_log


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_synthetic_log_is_grouped_alike_in_every_layout(layout):
    logs, numbers = group_log(synthetic_lines(2000, layout))
    assert sum(group.level == "error" for group in logs.groups) == 3
    assert sum(map(len, numbers.values())) == 2000


def test_a_measurement_reads_the_log_in_a_process_of_its_own(tmp_path):
    assert our_seconds(write_log(tmp_path, 200, "plain")) > 0
