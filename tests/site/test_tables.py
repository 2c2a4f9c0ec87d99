import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edge.errors import UserError
from edge.site import PointRow, points_csv, read_markers, read_points, read_truth

TABLES = {
    read_points: "point,x,y\nKüche,1.500,-2.250\np 2,3.000,0.125\n",
    read_markers: "marker,x,y,z,scan_x,scan_y,scan_z\nä,0,0,0,1.5,1,1\nb,4.5,0,0,-5,1,1\nc,0,3.25,0,1,4,1\n",
    read_truth: "time,x,y\n1790000000.250,1.5,2\n1790000001.500,-1.75,2.125\n",
}


def in_header(change):
    return lambda text: change(text.partition("\n")[0]) + "\n" + text.partition("\n")[2]


FORMS = {
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(-?\d+)\.(\d+)", r'"\1,\2"', text),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "capitals": in_header(lambda header: header.upper().replace("_", " ")),
    "units": in_header(lambda header: header.replace("x,", "x (m),").replace("time", "time_s")),
    "units row": in_header(lambda header: header + "\n" + ",".join(["", "m", "[m]"])),
    "spaces": lambda text: text.replace(",", " ,\N{NO-BREAK SPACE}"),
    "extra columns": lambda text: "".join(f'note,{line},"a, b"\n' for line in text.splitlines()),
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n,-,-\n"),
    "title": lambda text: "sep=,\nSurvey, day 2; x and y by tape\n\n" + text,
    "total": lambda text: text + "Total,4.5,2\n",
    "reversed columns": lambda text: "".join(",".join(line.split(",")[::-1]) + "\n" for line in text.splitlines()),
    "decomposed accents": lambda text: text.replace("ü", "u\u0308").replace("-", "\N{MINUS SIGN}"),
    "thousands": lambda text: re.sub(r"1790000(\d+\.\d+)", r'"1,790,000,\1"', text),
}


def read(tmp_path, reader, text, **options):
    (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    return reader(tmp_path / "table.csv", **options)


def test_the_clean_tables(tmp_path):
    points, (site_xyz, scan_xyz), truth = (read(tmp_path, *table) for table in TABLES.items())
    assert points == [PointRow("Küche", (1.5, -2.25)), PointRow("p 2", (3, 0.125))]
    assert (site_xyz[2].tolist(), scan_xyz[1].tolist()) == ([0, 3.25, 0], [-5, 1, 1])
    assert truth.tolist() == [[1790000000.25, 1.5, 2], [1790000001.5, -1.75, 2.125]]


@pytest.mark.parametrize("reader", TABLES)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_as_the_clean_one(tmp_path, reader, form):
    np.testing.assert_equal(read(tmp_path, reader, FORMS[form](TABLES[reader])), read(tmp_path, reader, TABLES[reader]))


def test_another_encoding_matters_only_in_a_name(tmp_path):
    assert read(tmp_path, read_points, "point;x;y;Größe\na;1;2;groß\n".encode("cp1252")) == [PointRow("a", (1, 2))]
    for encoding in ("cp1252", "utf-16"):
        with pytest.raises(UserError, match="not UTF-8"):
            read(tmp_path, read_points, TABLES[read_points].encode(encoding))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("point,x,y\na,1,2\n\nA,2,3", "line 4: point 'A' is a duplicate of line 2"),
        ("title\npoint,x,y\na,NaN,2", "line 3: x is 'NaN'"),
        ("point,x,y\na,1e999,2", "line 2: x is '1e999'"),
        ("point,x,y\na,1", "line 2: y is empty"),
        ("point,x,y\na,1,5,2,5", "line 2: this row has 5 cells"),
        ("point,x,y\na,1,5,2", "line 2: this row has 4 cells"),
        ("point,x,y\na,50,50\nb,350,120", "centimetres"),
        ("point,x,y\na,50,50\nb,110,50\nc,170,50\nd,50,110\ne,110,110\nf,170,110", "centimetres"),
        ("point,x,y,z\na,1,2,140", "line 2: .* centimetres"),
        ("point,x [cm],y [cm]\na,1,2", "line 1: column x is in cm"),
        ("point,x,y\n,cm,cm\na,1,2", "line 2: column x is in cm"),
        ("point,x,y\na,500000,5000000", "from the origin"),
        ("point,x,y\n../a,1,2", "line 2: the name '../a'"),
        ("point,x,y\n..,1,2", "starts with a dot"),
        ("point,x,y,X\na,1,2,3", "two columns are named x"),
        ('point,x,y,note\na,1,2,"open\nb,2,3,', "never closed"),
        ("a,1,2\nb,2,3", "no line names the columns point, x, y"),
        ("point,x,y\n", "no points"),
        pytest.param("point,x,y\n" + "".join(f"p{n},1,2\n" for n in range(2001)), "limit of 2000", id="too many"),
    ],
)
def test_refusals_name_the_line_and_the_cause(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, read_points, text)


def test_times_that_a_spreadsheet_rounded_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 3: time 1,79E\+09 is given twice"):
        read(tmp_path, read_truth, "time;x;y\n1,79E+09;1;2\n1,79E+09;2;2\n")


def test_times_in_milliseconds_are_refused(tmp_path):
    with pytest.raises(UserError, match=r"line 2: .* milliseconds"):
        read(tmp_path, read_truth, "time,x,y\n1790000000250,1,2\n")


def test_coordinates_are_optional_where_they_are_not_needed(tmp_path):
    assert read(tmp_path, read_points, "Point\np 1\n", need_coordinates=False) == [PointRow("p 1", None)]
    rows = read(tmp_path, read_points, "point;x;y\na;;\nb;1,5;2\n", need_coordinates=False)
    assert [row.xy_m for row in rows] == [None, (1.5, 2)]


def test_written_names_come_back_and_are_no_formulas(tmp_path):
    names = ["=1+1", "'a", 'a "b", c', "# 3", "-1", "total", "```"]
    rows = [PointRow(name, (1.0, 2.0), 1.4, "@tag") for name in names]
    assert "\n=" not in points_csv(rows)
    assert read(tmp_path, read_points, points_csv(rows)) == rows


@given(st.text('ab1.,;"\t\n\r -e#', max_size=40), st.sampled_from(["point,x,y\n", "point;x;y\n", "point x y\n", ""]))
def test_any_text_gives_finite_points_or_a_message(tmp_path_factory, body, header):
    try:
        rows = read(tmp_path_factory.getbasetemp(), read_points, header + body)
    except UserError:
        return
    assert np.isfinite([row.xy_m for row in rows]).all()
