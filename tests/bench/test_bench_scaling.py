"""The benchmark of large graphs."""

import pytest

from ingot_bench import scaling


@pytest.mark.unsanitized
def test_a_table_has_a_row_for_each_back_end():
    _, *rows = scaling.table(["layers"], [70], symbolic=True)
    cells = [row.strip("| ").split(" | ") for row in rows]
    assert [row[:4] for row in cells] == [["layers", "symbolic", each, "70"] for each in ("evaluator", "jit")]
    assert all(len(row) == scaling.HEADER.count("|---") and float(row[4]) > 0 for row in cells)
