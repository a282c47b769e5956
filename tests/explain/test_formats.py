"""Each format is well formed for every model, and a user's words stay words."""

import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
import sympy as sp
from markdown_it import MarkdownIt

from derive import Model, Positive, Real, models
from tests.explain.own_models import MODELS

DESCRIPTION = r"""100% *sure* & $5 or $6 <script>document.title='broken'</script> [a](b) _x_ `y`
\end{document} \input{missing} ^^5c ~ # σ² é 日本 ```math"""
NAMES = [r"\input{missing}", "a_b%c$#&^~", "<b>`x`", "lambda", "β", "größe", "日", "n", "i", "f"]


@pytest.fixture(scope="module")
def hostile():
    x, *params = map(sp.Symbol, ["</math><img>", *NAMES])
    return Model(
        "<i>a_b</i> } $x$ %",
        description=DESCRIPTION,
        logpdf=sum(sp.log(p) - p * x**2 for p in params),
        data={x: Real},
        params=dict.fromkeys(params, Positive),
    ).derive()


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names, self.text = set(), ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.names.add(tag)
        assert not {"src", "href"} & {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


def test_markdown_keeps_to_what_github_renders(derivation):
    text = derivation.markdown()
    assert not re.search(r"\\(operatorname|newcommand|def|text[a-z]+)\b", text)
    for token in MarkdownIt().parse(text):
        if token.type == "fence":
            assert token.info == "math" and token.content.count("{") == token.content.count("}")
        elif token.type == "inline":
            # Inline mathematics has to come through Markdown's own rules unchanged.
            marks = {"text": "", "code_inline": "`"}
            parts = (marks[c.type] + c.content + marks[c.type] for c in token.children)
            assert re.findall(r"\$.*?\$", "".join(parts)) == re.findall(r"\$.*?\$", token.content)


def test_hostile_words_stay_text_in_markdown(hostile):
    page = Tags(MarkdownIt().render(hostile.markdown()))
    assert page.names <= {"h1", "h2", "p", "pre", "code", "span"}
    assert " ".join(DESCRIPTION.split()) in page.text
    assert "<i>a_b</i> } $x$ %" in page.text


def test_hostile_words_stay_text_in_html(hostile, derived):
    page = Tags(hostile.html())
    assert {name for name in page.names if not name.startswith("m")} <= Tags(
        derived("lda").html()
    ).names
    assert " ".join(DESCRIPTION.split()) in page.text


def test_every_command_is_typeset_in_html(derivation):
    assert "\\" not in Tags(derivation._repr_html_()).text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles_and_keeps_within_the_page(derived, hostile, tmp_path):
    def compiled(source):
        (tmp_path / "steps.tex").write_text(source, encoding="utf-8")
        command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "steps"]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, errors="replace")
        assert result.returncode == 0, result.stdout[-1500:]
        return result.stdout

    # One run takes the bodies of them all, since each run of pdflatex is slow to start.
    parts = [
        re.split(r"\\(?:begin|end)\{document\}", derived(name).latex())
        for name in [*models.names(), *MODELS]
    ]
    bodies = "".join(body for _, body, _ in parts)
    assert "Overfull" not in compiled(rf"{parts[0][0]}\begin{{document}}{bodies}\end{{document}}")
    compiled(hostile.latex())
    x, a = sp.symbols("concentration location")
    inner = sum(x**power / power for power in range(1, 12))
    wide = Model("wide", logpdf=-((inner - a) ** 2), data={x: Real}, params={a: Real})
    assert "Overfull" not in compiled(wide.derive().latex())


@pytest.fixture(scope="module")
def browser():
    webdriver = pytest.importorskip("selenium.webdriver")
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    options = webdriver.ChromeOptions()
    for option in ("headless", "no-sandbox", "window-size=1400,900", "disable-dev-shm-usage"):
        options.add_argument(f"--{option}")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


def visit(browser, derivation, path):
    path.write_text(derivation.html(), encoding="utf-8")
    browser.get(path.as_uri())


@pytest.mark.parametrize("name", ["qda", "student_t"])
def test_a_browser_typesets_the_steps_beside_the_code(browser, derived, tmp_path, name):
    visit(browser, derived(name), tmp_path / "steps.html")
    steps, code = (browser.find_element("tag name", tag) for tag in ("article", "aside"))
    assert steps.rect["x"] + steps.rect["width"] <= code.rect["x"] + 1
    assert "def fit(" in code.text
    above, below = browser.find_elements("css selector", "mfrac > *")[:2]
    assert above.rect["y"] < below.rect["y"]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.execute_script("return document.body.scrollWidth <= innerWidth")


def test_a_browser_shows_hostile_words_as_text(browser, hostile, tmp_path):
    visit(browser, hostile, tmp_path / "steps.html")
    assert browser.title == "<i>a_b</i> } $x$ %: derivation"
    assert "<script>" in browser.find_element("css selector", "article p").text
