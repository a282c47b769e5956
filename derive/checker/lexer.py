"""LaTeX or Unicode mathematics as tokens, with macros expanded and decoration removed."""

from __future__ import annotations

import re
import unicodedata
from collections import deque
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from derive.checker import vocabulary as words
from derive.checker.sources import Macro
from derive.checker.tree import Unreadable

MAX_TOKENS, MAX_DEPTH = 20_000, 30


class Token(NamedTuple):
    kind: str
    text: str
    line: int
    spelling: str = ""


class _Raw(NamedTuple):
    text: str
    line: int


_RAW = re.compile(
    r"\\\\(?:\[[-\d.]+\w\w\])?|\\[A-Za-z]+\*?|\\.|%[^\n]*|#\d|\d+\.\d+|\.\d+|\d+|[A-Za-z]+"
    r"|\.\.\.|:=|==|=>|<=|>=|->|<-(?=\s)|\|\||\s+|.",
    re.DOTALL,
)
_ACCENT_WORD = re.compile(  # theta_hat, xbar
    rf"(?<![\\\w])(?P<name>[A-Za-z]+(?=_)|[xyXYp]|{'|'.join(words.GREEK)})_?(?P<accent>hat|bar)\b"
)
_SIGNS = {text: (kind, table[text]) for kind, table in words.SIGNS.items() for text in table}
_SPECIAL_FONTS = {"1": "𝟙", "I": "𝟙", "E": "𝔼", "P": "ℙ", "R": "ℝ"}
_SCRIPT_FONTS = {"L": "𝓛", "N": "𝓝", "I": "𝓘"}
OPENERS = frozenset({"OPEN", "BEGIN", "BAR_OPEN", "MATRIX"})
CLOSERS = frozenset({"CLOSE", "END", "BAR_CLOSE", "END_MATRIX"})
OPERAND_ENDS = CLOSERS | {"NAME", "NUMBER", "PRIME", "BANG", "CONSTANT", "DOTS"}


def tokenize(text: str, line: int, macros: Mapping[str, Macro]) -> list[Token]:
    text = _ACCENT_WORD.sub(r"\\\g<accent>{\g<name>}", text)
    # A capital sigma or pi with the limits of a sum is one.
    text = re.sub(r"(?:\\Sigma|Σ)(?=\s*_\s*(?:i|\{i\}|\{\w\s*[=:]))", r"\\sum", _spelt_out(text))
    text = re.sub(r"(?:\\Pi|Π)(?=\s*_\s*(?:i|\{i\}|\{\w\s*[=:]))", r"\\prod", text)
    return _paired_bars(_Lexer(macros).tokens(_raw(text, line)))


def _spelt_out(text: str) -> str:
    """Unicode subscripts, superscripts, accents and styled letters, in their LaTeX spelling."""
    pieces: list[str] = []
    previous = ""
    for character in unicodedata.normalize("NFD", text.replace("≠", r"\ne ")):
        style = unicodedata.decomposition(character).partition(" ")[0]
        plain = unicodedata.normalize("NFKC", character)
        if style in ("<sub>", "<super>"):
            opening = "_{" if style == "<sub>" else "^{"
            pieces.append((pieces.pop()[:-1] if style == previous else opening) + plain + "}")
        elif character in words.ACCENTS and pieces:
            pieces.append(f"\\{words.ACCENTS[character]}{{{pieces.pop()}}}")
        elif style == "<fraction>":
            pieces.append(r"\frac{{{}}}{{{}}}".format(*plain.partition("⁄")[::2]))
        else:
            pieces.append(plain if style == "<font>" and character not in "ℓℒ𝓛𝓝𝟙𝔼ℙℝ" else character)
        previous = style
    return "".join(pieces)


def _raw(text: str, line: int) -> list[_Raw]:
    found = []
    for piece in _RAW.findall(text):
        if piece[0] != "%":
            found.append(_Raw("\\\\" if piece.startswith("\\\\") else piece, line))
        line += piece.count("\n")
    return found


def _joined(raws: Iterable[_Raw]) -> str:
    return "".join(raw.text for raw in raws)


def _argument(rest: deque[_Raw], brackets: bool = False) -> list[_Raw]:
    """Take a command's next argument: a braced group, or else one character or command."""
    while rest and rest[0].text.isspace():
        rest.popleft()
    if not rest:
        raise Unreadable("a command lacks its argument")
    first = rest.popleft()
    closer = {"{": "}", "(": ")" if brackets else ""}.get(first.text)
    if not closer:
        if first.text[0].isalnum() and len(first.text) > 1:
            rest.appendleft(_Raw(first.text[1:], first.line))
            return [_Raw(first.text[0], first.line)]
        if first.text in words.FONTS | words.WORDS or first.text in words.ACCENTS:
            return [first, _Raw("{", first.line), *_argument(rest), _Raw("}", first.line)]
        return [first, *_argument(rest)] if brackets and first.text == "-" else [first]
    taken: list[_Raw] = []
    depth = 1
    while rest:
        raw = rest.popleft()
        depth += (raw.text == first.text) - (raw.text == closer)
        if not depth:
            return taken if closer == "}" else [first, *taken, raw]
        taken.append(raw)
    raise Unreadable(f"a {first.text} is never closed")


class _Lexer:
    def __init__(self, macros: Mapping[str, Macro]) -> None:
        self.macros, self.budget, self.depth = macros, MAX_TOKENS, 0

    def tokens(self, raws: list[_Raw]) -> list[Token]:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")
        rest = deque(raws)
        found: list[Token] = []
        while rest:
            self._spend(1)
            text, line = rest.popleft()
            if text in self.macros:
                self._expand(self.macros[text], line, rest)
            elif text in (r"\over", r"\choose"):
                below = self._braced(list(rest), line)
                found = [Token(words.PAIRS[text], "", line), *_in_braces(found, line), *below]
                rest.clear()
            elif text in (r"\left", r"\right") and rest and rest[0].text == ".":
                rest.popleft()
            elif not (text.isspace() or text in words.IGNORED):
                found += self._command(text.rstrip("*") or text, line, rest)
        self.depth -= 1
        return found

    def _spend(self, tokens: int) -> None:
        self.budget -= tokens
        if self.budget < 0:
            raise Unreadable(f"it runs to over {MAX_TOKENS:,} tokens; is a macro recursive?")

    def _expand(self, macro: Macro, line: int, rest: deque[_Raw]) -> None:
        arguments = {f"#{at + 1}": _argument(rest) for at in range(macro.arity)}
        for raw in reversed(_raw(macro.body, line)):
            pieces = arguments.get(raw.text, [raw])
            self._spend(len(pieces))
            rest.extendleft(reversed(pieces))

    def _braced(self, raws: list[_Raw], line: int) -> list[Token]:
        return _in_braces(self.tokens(raws), line)

    def _command(self, text: str, line: int, rest: deque[_Raw]) -> list[Token]:
        if text in ("_", "^"):
            return self._script(text, line, rest)
        if text == "{":
            rest.appendleft(_Raw(text, line))
            inner = self.tokens(_argument(rest))
            is_sum = any(token.kind == "SIGN" for token in inner)
            is_whole = not any(token.kind in ("RELATION", "BREAK") for token in inner)
            return _in_braces(inner, line) if is_sum and is_whole else inner
        if text in words.PAIRS or text == r"\genfrac":
            if text == r"\genfrac":
                rule = [_joined(_argument(rest)) for _ in range(4)][2]
                text = r"\binom" if rule.startswith("0") else r"\frac"
            above, below = _argument(rest), _argument(rest)
            pair = [*self._braced(above, line), *self._braced(below, line)]
            return [Token(words.PAIRS[text], "", line), *pair]
        if text in words.ACCENTS or text == r"\sqrt":
            accent = Token("ACCENT", words.ACCENTS.get(text, "sqrt"), line, text)
            if _joined(argument := _argument(rest)) == "[":
                raise Unreadable(r"roots with an index, \sqrt[n], are not read")
            return [accent, *self._braced(argument, line)]
        if text in words.FONTS:
            return [_in_font(token, text) for token in self.tokens(_argument(rest))]
        if text in words.WORDS or text == r"\rm":
            argument = _argument(rest) if text != r"\rm" else [rest.popleft() for _ in list(rest)]
            return self._words(argument, line)
        if text in (r"\begin", r"\end"):
            return _environment(text, line, rest)
        decorated = self._undecorated(text, rest)
        return _plain(text, line, rest) if decorated is None else decorated

    def _script(self, text: str, line: int, rest: deque[_Raw]) -> list[Token]:
        inner = self.tokens(_argument(rest, brackets=True))
        if inner and all(token.kind == "PRIME" for token in inner):
            return inner
        if len(inner) == 1 and inner[0].kind in ("TIMES", "REDUCTION", "BREAK"):
            name = "*" if inner[0].kind == "TIMES" else inner[0].text
            inner = [Token("NAME", name, line, inner[0].spelling)]
        return [Token("SUB" if text == "_" else "SUP", text, line), *_in_braces(inner, line)]

    def _undecorated(self, text: str, rest: deque[_Raw]) -> list[Token] | None:
        if text in words.DROPPED_WITH_ARGUMENT:
            _argument(rest)
            return []
        if text in words.ANNOTATED:
            note, inner = _argument(rest), self.tokens(_argument(rest))
            if inner and inner[-1].kind == "REDUCTION":
                line = inner[-1].line
                return [*inner, Token("SUB", "_", line), *self._braced(note, line)]
            return inner
        if text not in words.WRAPPERS | words.BRACES:
            return None
        inner = self.tokens(_argument(rest))
        while text in words.BRACES and rest and rest[0].text.strip() in ("", "_", "^"):
            if rest.popleft().text.strip():
                _argument(rest)
        if text == r"\substack":
            return [t._replace(kind="COMMA") if t.kind == "ROW" else t for t in inner]
        return inner

    def _words(self, raws: list[_Raw], line: int) -> list[Token]:
        spelt = _joined(raws)
        text = re.sub(r"\\[,;! ]|~", " ", spelt).strip(" .,:\n")
        text = re.sub(r"arg\s+m", "argm", text)
        first = text.lower().partition(" ")[0]
        if first in words.CONSTANTS or re.match(r"\(?(terms?|stuff) ", text):
            return [Token("CONSTANT", text, line)]
        if text in words.FUNCTIONS:
            return _plain(text, line, deque())
        if text in words.REDUCTIONS or len(text) < 2:
            return self.tokens(_raw(text, line))
        if re.fullmatch(r"[A-Za-z][\w\\-]*", text) and first not in words.CONNECTIVES:
            return [Token("NAME", text.replace("\\", ""), line, rf"\text{{{text}}}")]
        if text.startswith("\\") and " " not in text:
            return self.tokens(raws)
        return [Token("BREAK", "for" if first in words.CONDITIONS else "text", line, text)]


def _in_braces(tokens: list[Token], line: int) -> list[Token]:
    return [Token("BEGIN", "{", line), *tokens, Token("END", "}", line)]


def _in_font(token: Token, font: str) -> Token:
    spelling = f"{font}{{{token.spelling or token.text}}}"
    is_double = font in (r"\mathbb", r"\mathds", r"\mathbbm")
    if (is_double and token.text in _SPECIAL_FONTS) or token.text == "1":
        return Token("NAME", _SPECIAL_FONTS[token.text], token.line, spelling)
    if token.kind != "NAME":
        return token
    special = _SCRIPT_FONTS if font in (r"\mathcal", r"\mathscr") else {}
    return token._replace(text=special.get(token.text, token.text), spelling=spelling)


def _environment(command: str, line: int, rest: deque[_Raw]) -> list[Token]:
    name = _joined(_argument(rest)).rstrip("*")
    if command == r"\begin" and name in ("array", "alignat", "alignedat"):
        _argument(rest)
    if name not in words.MATRICES and not name.endswith("cases"):
        return []
    kind = "MATRIX" if command == r"\begin" else "END_MATRIX"
    return [Token(kind, "cases" if name.endswith("cases") else "matrix", line)]


def _plain(text: str, line: int, rest: deque[_Raw]) -> list[Token]:
    word = text.lstrip("\\")
    if text in _SIGNS:
        return [Token(*_SIGNS[text], line, text)]
    if text in words.LETTERS:
        return [Token("NAME", words.LETTERS[text], line, text)]
    if word == "arg":
        while rest and _joined(ahead := _argument(rest)).strip() in words.IGNORED:
            pass
        return _plain("arg" + _joined(ahead).strip("\\ "), line, rest) if rest else []
    if word in words.FUNCTIONS:
        return [Token("FUNCTION", words.FUNCTIONS[word], line, word)]
    if word in words.REDUCTIONS:
        return [Token("REDUCTION", words.REDUCTIONS[word], line, text)]
    if text in words.CONNECTIVES:
        return [Token("BREAK", "for" if text in words.CONDITIONS else "text", line, text)]
    if word in words.CONSTANTS:
        return [Token("CONSTANT", word, line)]
    if re.fullmatch(r"[0-9.]+", text):
        return [Token("NUMBER", text, line)]
    if text in ("xi", "yi", "xn", "yn"):  # a lost underscore
        subscript = _in_braces([Token("NAME", text[1], line)], line)
        return [Token("NAME", text[0], line), Token("SUB", "_", line), *subscript]
    if text in words.GREEK:
        return [Token("NAME", words.GREEK[text], line, "\\" + text)]
    if word in words.NAMES or text == "𝟙" or (len(text) == 1 and text.isalpha()):
        return [Token("NAME", word, line, word if len(word) == 1 else rf"\text{{{word}}}")]
    if not text.isalpha():
        return [Token("UNKNOWN", text, line)]
    pieces = [piece for piece in re.split("(log|ln|exp)", text) if piece]
    if len(pieces) == 1 and text[0] == "d" and text[1:] in words.GREEK:
        pieces = ["d", text[1:]]
    if len(pieces) == 1 and len(text) > 4:
        return [Token("NAME", text, line, rf"\text{{{text}}}")]
    return [t for piece in (pieces if pieces[1:] else text) for t in _plain(piece, line, deque())]


def _paired_bars(tokens: list[Token]) -> list[Token]:
    """Decide whether each bar opens, closes, means "given" or means "evaluated at"."""
    paired: list[Token] = []
    opened: list[Token] = []
    for at, token in enumerate(tokens):
        if token.kind == "BAR":
            after_operand = bool(paired) and paired[-1].kind in OPERAND_ENDS
            if after_operand and opened and opened[-1][:2] == ("BAR_OPEN", token.text):
                token = token._replace(kind="BAR_CLOSE")
            elif not after_operand or _has_partner(tokens, at):
                token = token._replace(kind="BAR_OPEN")
            elif tokens[at + 1 :] and tokens[at + 1].kind == "SUB":
                token = token._replace(kind="AT")
            else:
                token = token._replace(kind="GIVEN" if opened else "BREAK")
        if token.kind in OPENERS:
            opened.append(token)
            if len(opened) > MAX_DEPTH:
                raise Unreadable(f"it is nested more than {MAX_DEPTH} deep")
        elif token.kind in CLOSERS and opened:
            opened.pop()
        paired.append(token)
    return paired


def _has_partner(tokens: list[Token], at: int) -> bool:
    depth = later = 0
    for token in tokens[at + 1 : at + 300]:
        depth += (token.kind in OPENERS) - (token.kind in CLOSERS)
        if depth < 0 or (depth == 0 and token.kind in ("RELATION", "ROW")):
            break
        later += depth == 0 and token[:2] == tokens[at][:2]
    return later % 2 == 1
