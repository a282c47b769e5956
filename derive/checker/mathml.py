"""LaTeX that came from someone's notes, typeset without letting any of it become markup."""

from __future__ import annotations

import html
from xml.etree.ElementTree import tostring

from latex2mathml.converter import convert_to_element
from markupsafe import Markup

_ATTRIBUTES = frozenset({"accent", "stretchy", "fence", "form", "linethickness", "width"})


def typeset(latex: str) -> Markup:
    try:
        root = convert_to_element(latex)
    except Exception:  # the converter's errors share no base class
        return Markup("<code>{}</code>").format(latex)
    # The converter's own serialiser leaves text unescaped, so that \text{<script>} would run.
    for element in root.iter():
        element.text = element.text and html.unescape(element.text)
        element.attrib = {k: value for k, value in element.attrib.items() if k in _ATTRIBUTES}
    root.set("displaystyle", "true")
    return Markup(tostring(root, encoding="unicode", short_empty_elements=False))
