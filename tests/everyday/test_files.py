"""A file as people save it gives the clean file's result, or a message that names the cause."""

import io
import re
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

CLEAN = """dose,weight,site
1.5,1200.5,north
2.25,980.25,south
3.1,1500.75,north
0.5,1100.1,east
4.75,2100.9,south
2.8,1750.3,east
"""
TABLE = pd.read_csv(io.StringIO(CLEAN))
MEANS = [TABLE.dose.mean(), TABLE.weight.mean()]
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
EUROPEAN = SEMICOLONS.replace(".", ",")

SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": SEMICOLONS,
    "spaces": TABLE[["dose", "weight"]].to_csv(sep=" ", index=False),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', CLEAN),
    "thousands commas": re.sub(r"(\d)(\d{3}\.\d+)", r'"\1,\2"', CLEAN),
    "thousands points": re.sub(r"(\d)(\d{3},)", r"\1.\2", EUROPEAN),
    "thousands spaces": re.sub(r"(\d)(\d{3},)", "\\1\u00a0\\2", EUROPEAN),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 3),
    "no last line end": CLEAN.rstrip(),
    "title": "Trial, 2024\n" + CLEAN,
    "title and empty row": "Trial\n\n" + CLEAN,
    "padded title": "Trial,,\n,,\n" + CLEAN,
    "title over decimal commas": "Versuch 3, Mai\n\n" + EUROPEAN,
    "separator line": "sep=;\n" + SEMICOLONS,
    "empty rows": CLEAN.replace("north\n", "north\n\n  \n,,\n") + "\n\n",
    "empty row under the header": f"{HEADER}\n\n{BODY}",
    "case and spaces": f" Dose , WEIGHT,Site\n{BODY}",
    "spaces after separators": CLEAN.replace(",", ", "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "empty last column": CLEAN.replace("\n", ",\n"),
    "row numbers": TABLE.to_csv(),
    "line break in a cell": CLEAN.replace("east", '"far\neast"'),
    "a confirmed total": CLEAN + "14.9,8632.8,Total\n",
}


def write(content):
    Path("t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return "t.csv"


@pytest.mark.parametrize("columns", [["X=dose,weight"], []], ids=["named", "unnamed"])
@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_forms_give_the_clean_result(derive, text, columns):
    fit = derive("fit", "isotropic_gaussian", write(text), *columns, "--json").json
    assert fit["nobs"] == 6
    assert fit["params"]["mu"] == pytest.approx(MEANS, rel=1e-14)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("mm\n1.5\n2\n4\n", []),
        ("mm\n1,5\n2\n4,0\n", []),
        ("mm\n1,5\n2,0\n4,0\n", []),
        ("1.5\n2\n4\n", []),
        ("Rainfall\n\nmm\n1.5\n\n2\n4\n", []),
        ("Rainfall in May\nmm\n1.5\n2\n4\n", []),
        ("Rainfall\nmm\n1.5\n2\n4\n", ["x=mm"]),
        ("day;mm\nmon;1,500\ntue;2,000\nwed;4,000\n", []),
        ("day;mm\nmon;1.500\ntue;2.000\nwed;4.000\n", []),
        ("town,2020\na,1.5\nb,2\nc,4\n", ["x=2020"]),
        ('day,"rain, mm"\n1,1.5\n2,2\n3,4\n', ["x=Rain, mm"]),
        ("mm\n−1.5\n5\n4\n", []),
    ],
)
def test_narrow_files(derive, text, words):
    fit = derive("fit", "normal", write(text), *words, "--json").json
    assert (fit["nobs"], fit["params"]["mu"]) == (3, pytest.approx(2.5))


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        (CLEAN.replace("3.1", "3.l"), 1, 'row 4, column "dose" holds "3.l", which is not a number'),
        (CLEAN.replace("3.1", ""), 1, 'row 4, column "dose" is empty'),
        (CLEAN.replace("3.1", "n/a"), 1, 'row 4, column "dose" holds "n/a"'),
        (CLEAN.replace("3.1", "inf"), 1, 'row 4, column "dose" holds "inf"'),
        (CLEAN.replace("3.1", "-3.10"), 1, 'row 4, column "dose" holds "-3.10", which is outside'),
        ("Title\n\n" + CLEAN.replace("3.1", "\n \n0"), 1, 'row 8, column "dose" holds "0"'),
        (f"{HEADER}\nmg,g,name\n{BODY}", 1, 'row 2, column "dose" holds "mg"'),
        (EUROPEAN.replace("3,1", "3.1"), 1, 'holds "3.1", but the decimal mark'),
        ('dose\n"1,234"\n980\n"2,500"\n', 1, "--decimal"),
        ("dose;site\n1.234;a\n980;b\n2.500;c\n", 1, "--decimal"),
        (CLEAN.replace("3.1", "3,1"), 2, "row 4 has 4 cells where the others have 3"),
        (CLEAN.replace("3.1,", ""), 2, "row 4 has 2 cells"),
        (CLEAN.replace("east", '"east', 1), 2, "quotation mark in row 5"),
        (f"dose,site\n{BODY}", 2, "no row clearly names every column"),
        (CLEAN.replace("weight", "dose"), 2, '2 columns named "dose"'),
        (CLEAN.replace("dose", "doses"), 2, 'Did you mean "doses"'),
        (CLEAN.encode("utf-16"), 2, "--encoding"),
        (CLEAN.replace("east", "öst").encode("cp1252"), 2, "--encoding"),
        (HEADER, 2, "no rows of data"),
        ("", 2, "is empty"),
        (b"PK\x03\x04 cut short", 2, "cannot be read"),
        (b"PAR1 cut short", 2, "cannot be read"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else "",
)
def test_faults_are_named(derive, text, status, message):
    outcome = derive("fit", "gamma", write(text), "x=dose")
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err


@pytest.mark.parametrize(
    "last", ["14.9,8632.8,", "14.9,,", "2.48,1438.8,Average", "9,9,Grand total", "9,9,East Total"]
)
def test_totals_are_never_fitted_silently(derive, last):
    file = write(f"{CLEAN}{last}\n")
    refused = derive("fit", "normal", file, "x=dose")
    assert refused.status == 2
    assert "row 8 looks like a row of totals" in refused.err
    assert derive("fit", "normal", file, "x=dose", "--totals=drop", "--json").json["nobs"] == 6
    assert derive("fit", "normal", file, "x=dose", "--totals=keep", "--json").json["nobs"] == 7


def test_a_short_header_never_shifts_the_names(derive):
    outcome = derive("fit", "normal", write("a,b\n1,5,7\n2,3,9\n"), "x=a", "--header=1")
    assert "has 2 cells, but rows below it have 3" in outcome.err


def test_a_wrong_encoding_far_down_is_named(derive):
    file = write(f"{CLEAN}{BODY * 500}1,2,öst\n".encode("cp1252"))
    assert "--encoding" in derive("fit", "normal", file, "x=dose").err
    assert (
        derive("fit", "normal", file, "x=dose", "--encoding=cp1252", "--json").json["nobs"] == 3007
    )


def test_subtotals_and_a_leading_total_are_found(derive):
    assert "row 4" in derive("fit", "normal", write("k,x\na,1\nb,2\nSubtotal,3\nc,9\nd,1\n")).err
    assert "row 2" in derive("fit", "normal", write("x\n31.5\n10\n12\n9.5\n")).err


def test_categories_that_sound_like_totals_are_data(derive):
    text = "rating,x\naverage,1.5\ntotal loss,3\naverage,2\ntotal loss,7.25\n"
    assert derive("fit", "normal", write(text), "--json").json["nobs"] == 4


def test_missing_values_can_be_dropped(derive):
    file = write(CLEAN.replace("3.1", "NA").replace("980.25", ""))
    outcome = derive("fit", "normal", file, "x=dose", "--missing", "drop", "--json")
    assert (outcome.json["nobs"], outcome.json["dropped"]) == (5, 1)
    assert outcome.json["params"]["mu"] == pytest.approx(TABLE.dose.drop(2).mean())
    assert "row 4" in outcome.err


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        ("10 9 10 9.0", [9, 10]),
        ("007 7 007 7", ["007", "7"]),
        ("AA Aa aa AA", ["AA", "Aa", "aa"]),
        ("café cafe\u0301 tea tea", ["café", "tea"]),
    ],
)
def test_labels(derive, labels, classes):
    file = write("\n".join(["y", *labels.split()]))
    assert derive("fit", "categorical", file, "--json").json["classes"]["y"] == classes


@pytest.mark.parametrize("labels", ["north North north south", "1 l 1 0", "EU NA EU EU"])
def test_doubtful_labels_are_refused_unless_exact(derive, labels):
    file = write("\n".join(["y", *labels.split()]))
    assert "row 3" in derive("fit", "categorical", file).err
    fit = derive("fit", "categorical", file, "--exact-labels", "--json").json
    assert fit["classes"]["y"] == sorted(set(labels.split()))


def test_options_settle_what_is_ambiguous(derive):
    file = write("2019 2020\n1,234 7\n2,000 9\n".encode("utf-16"))
    options = ["--encoding=utf-16", "--separator= ", "--header=1", "x=2019", "--json"]
    for mark, mean in ((",", 1.617), (".", 1617)):
        fit = derive("fit", "normal", file, *options, "--decimal", mark).json
        assert fit["params"]["mu"] == pytest.approx(mean)


def test_parquet_keeps_every_digit_and_names_a_null(derive):
    values = np.random.default_rng(0).gamma(2, size=50) * 1e-9
    frame = pd.DataFrame({"x": values, "when": pd.Timestamp(0), "kind": pd.Categorical(["a"] * 50)})
    frame.to_parquet("t.parquet")
    fit = derive("fit", "uniform", "t.parquet", "--json").json
    assert fit["params"] == {"low": values.min(), "high": values.max()}
    frame.assign(x=frame.x.mask(frame.index == 6)).to_parquet("t.parquet")
    assert 'row 7, column "x" is empty' in derive("fit", "uniform", "t.parquet").err


def test_workbook(derive):
    book = openpyxl.Workbook()
    book.active["A1"] = "A cover sheet"
    for name, factor in (("2023", 1), ("2024", 2)):
        sheet = book.create_sheet(name)
        for row in (["Trial"], [], list(TABLE), *(TABLE * factor).values.tolist()):
            sheet.append([None, *row])
    sheet["C5"] = "#DIV/0!"
    book.save("t.xlsx")
    first = derive("fit", "isotropic_gaussian", "t.xlsx", "--json")
    assert first.json["params"]["mu"] == pytest.approx(MEANS)
    assert "--sheet" in first.err
    second = derive("fit", "isotropic_gaussian", "t.xlsx", "--sheet", "2024")
    assert 'row 5, column "weight" holds "#DIV/0!"' in second.err
