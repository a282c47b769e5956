"""LaTeX as MathML, which browsers typeset with no script."""

from __future__ import annotations

import html
import re
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

# Attributes that only shape a formula. Others, such as href and style, could come from its text.
_LAYOUT = {"accent", "columnalign", "display", "fence", "form", "linethickness", "mathvariant"}
_LAYOUT |= {"maxsize", "minsize", "stretchy", "width"}


def mathml(latex: str, display: bool = False) -> Markup:
    # The converter leaves no space round log, and spaces a sign as if it were a subtraction.
    latex = re.sub(r"(?<=[^{(] )(\\(?:log|exp|sin|cos|tanh?)\b)", r"\\, \1", latex)
    latex = re.sub(r"(\\log) (?!\\det)", r"\1 \\, ", latex)
    latex = re.sub(r"([(=] ?|\\leftarrow )-", r"\1\\text{−}", latex)
    root = convert_to_element(latex, display="block" if display else "inline")
    # Its own serialiser leaves text unescaped, so that \text{<script>} would run.
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        element.attrib = {name: value for name, value in element.attrib.items() if name in _LAYOUT}
        if element.tag == "mo" and element.text in ("‖", "|") and "form" not in element.attrib:
            element.set("stretchy", "false")  # or one bar of a pair grows with its neighbours
    return Markup(tostring(root, encoding="unicode", short_empty_elements=False))
