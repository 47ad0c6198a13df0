import csv
import io

import pytest

from csi.recipes.tables import csv_of


def written(cell):
    return next(csv.reader(io.StringIO(csv_of([[cell]]).decode("utf-8-sig"), newline="")))[0]


@pytest.mark.parametrize(
    "cell",
    [
        "-0.4 m",
        "-3°C",
        "+12 %",
        "-1,5 m/s",
        "+44 20 7946 0958",
        "-£5.20",
        "-1e-5",
        "-5 (est.)",
        "-2 to -4",
        "-",
        "--",
    ],
)
def test_a_measurement_is_left_as_it_is(cell):
    assert written(cell) == cell


@pytest.mark.parametrize(
    "cell",
    [
        "=1",
        " \t=A1",
        "@SUM(1)",
        "-1+2",
        "-1 + A1",
        "+A1",
        "-SUM(1)",
        "-1e5+A1",
        "-5%*2",
        "-1 m|' /C x'!A0",
        "＝1",
    ],
)
def test_what_a_spreadsheet_would_run_is_guarded(cell):
    assert written(cell) == f"'{cell}"
