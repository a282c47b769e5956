"""What LaTeX commands, Unicode signs and bare words stand for."""

from __future__ import annotations

import unicodedata


def _table(spellings: dict[str, str]) -> dict[str, str]:
    return {word: meaning for meaning, words in spellings.items() for word in words.split()}


def _commands(names: str) -> frozenset[str]:
    return frozenset("\\" + name for name in names.split())


def _greek() -> dict[str, str]:
    letters: dict[str, str] = {}
    for code in (*range(0x3B1, 0x3C2), *range(0x3C3, 0x3CA)):
        name = unicodedata.name(chr(code)).split()[-1].lower().replace("lamda", "lambda")
        letters |= {name: chr(code), name.capitalize(): chr(code).upper()}
    return letters


GREEK = _greek()
LETTERS = (
    {"\\" + name: letter for name, letter in GREEK.items()}
    | {"\\var" + name: letter for name, letter in GREEK.items()}
    | _table(
        {
            "ℓ": r"\ell",
            "T": r"\top \intercal ⊤ \transpose",
            "*": r"\star",
            "∞": r"\infty ∞",
            "μ": "µ",
            "φ": "ϕ",
            "ε": "ϵ",
            "θ": "ϑ",
            "𝓛": "ℒ",
            "ψ": r"\digamma",
        }
    )
)
FUNCTIONS = _table(
    {
        "log": "log ln",
        "exp": "exp",
        "tr": "tr Tr trace",
        "det": "det",
        "logdet": "logdet",
        "diag": "diag Diag",
        "sign": "sign sgn",
        "sigmoid": "sigmoid expit logistic sigm",
        "digamma": "digamma",
        "trigamma": "trigamma",
        "loggamma": "loggamma lgamma gammaln",
        **{name: name for name in "sin cos tan sinh cosh tanh erf erfc abs sqrt".split()},  # noqa: SIM905
        **{name: name for name in ("logit", "softplus", "softmax", "atan2")},
        "atan": "atan arctan",
    }
)
REDUCTIONS = _table(
    {
        "sum": "sum ∑",
        "prod": "prod ∏",
        "max": "max",
        "min": "min",
        "median": "median med Median",
        "mean": "mean",
        "argmax": "argmax",
        "argmin": "argmin",
    }
)
SIGNS = {
    "RELATION": _table(
        {
            "=": r"= == \equiv ≡ \doteq",
            ":=": r":= \coloneqq \triangleq ≔ ≜",
            "≈": r"\approx \simeq ≈",
            "∝": r"\propto ∝",
            "←": r"\leftarrow \gets \longleftarrow ← <-",
            "<": r"< \lt \prec",
            ">": r"> \gt \succ",
            "≤": r"\le \leq \leqslant \preceq ≤ <=",
            "≥": r"\ge \geq \geqslant \succeq ≥ >=",
            "≠": r"\ne \neq ≠",
            "∈": r"\in ∈",
            "∼": r"\sim ∼",
        }
    ),
    "BREAK": _table(
        {
            "⟹": r"\implies \Rightarrow \Longrightarrow \iff \Leftrightarrow \Longleftrightarrow "
            r"\therefore \rightarrow \longrightarrow \to \leadsto ⟹ ⇒ ⇔ ⟺ → ∴ => ->",
            "for": r"\forall ∀",
            " ": r"\quad \qquad",
        }
    ),
    "SIGN": _table({"+": "+", "-": "- − –"}),
    "TIMES": _table(
        {"·": r"\cdot \cdotp \bullet · ⋅ •", "×": r"\times \ast * × ∗", "⊙": r"\odot \circ ⊙ ∘"}
    ),
    "SLASH": _table({"/": r"/ \div ÷"}),
    "OPEN": _table({"(": "(", "[": r"[ \lbrack \llbracket", "{": r"\{ \lbrace", "⟨": r"\langle ⟨"}),
    "CLOSE": _table({")": r") ] \rbrack \rrbracket \} \rbrace \rangle ⟩"}),
    "BAR": _table({"|": r"| \vert \lvert \rvert", "‖": r"\| \Vert \lVert \rVert ‖ || ∥"}),
    "GIVEN": _table({"|": r"\mid ∣", ";": ";", ":": r": \colon"}),
    "COMMA": _table({",": r", \land \wedge"}),
    "DOTS": _table({"…": r"\dots \ldots \cdots \vdots \dotsb \dotsc \dotsm ... … ⋯"}),
    "PARTIAL": _table({"∂": r"\partial ∂"}),
    "NABLA": _table({"∇": r"\nabla \triangledown \bigtriangledown ∇"}),
    "FUNCTION": _table({"sqrt": "√"}),
    "PRIME": _table({"'": r"' ′ ’ \prime"}),
    "BANG": _table({"!": "!"}),
    "ROW": _table({"\\\\": r"\\ \cr \newline"}),
    "CELL": _table({"&": "&"}),
    "STOP": _table({".": "."}),
    "COUNT": _table({"#": r"\#"}),
}
ACCENTS = _table(
    {
        "hat": "\\hat \\widehat \u0302",
        "bar": "\\bar \\overline \u0304 \u0305",
        "tilde": "\\tilde \\widetilde \u0303",
    }
)
PAIRS = _table({"FRACTION": r"\frac \dfrac \tfrac \cfrac \nicefrac \over"}) | _table(
    {"BINOMIAL": r"\binom \dbinom \tbinom \choose"}
)
IGNORED = {"~", "\\ ", "\\\n", "$", "\ufeff", "\u200b"} | _commands(
    ", ; : ! > left right middle big Big bigg Bigg bigl bigr Bigl Bigr biggl biggr Biggl Biggr "
    "bigm displaystyle textstyle scriptstyle limits nolimits nonumber notag large Large LARGE huge "
    "small normalsize bf it cal thinspace enspace space qed checkmark blacksquare square hfill "
    "allowbreak qedhere"
)
DROPPED_WITH_ARGUMENT = _commands("label tag hspace vspace phantom vphantom hphantom color eqref")
FONTS = _commands(
    "mathbf boldsymbol bm pmb vec underline mathit mathsf mathcal mathscr mathbb mathds mathbbm "
    "mathfrak bold"
)
WORDS = _commands("text textrm textbf textit mathrm operatorname mbox textnormal textsf intertext")
WRAPPERS = _commands("boxed fbox mathop smash cancel bcancel substack ensuremath mathclap")
BRACES = _commands("underbrace overbrace")
ANNOTATED = _commands("overset underset stackrel textcolor")
MATRICES = frozenset({"matrix", "bmatrix", "pmatrix", "Bmatrix", "smallmatrix", "array"})

CONSTANTS = frozenset({"const", "constant", "constants", "cst", "cte"})
ESTIMATE_TAGS = frozenset({"ml", "mle", "ols", "ls", "*", "opt"})
OTHER_ESTIMATE_TAGS = frozenset({"map", "mom", "unbiased", "ridge", "gls", "bayes"})
STEP_TAGS = frozenset({"new", "old", "next", "prev"})
# Runs of letters that are one name even without \text.
NAMES = frozenset("NLL LL RSS SSE SSR MSE MLE ML OLS MAP Var Cov Pr new old loglik rate".split())  # noqa: SIM905
CONDITIONS = frozenset({"for", "if", "when", "whenever", "subject", "s.t", "provided", "unless"})
CONNECTIVES = CONDITIONS | frozenset(
    "and or so where with hence thus then i.e since otherwise else gives therefore".split()  # noqa: SIM905
)

LIKELIHOODS = frozenset({"L", "𝓛", "lik", "Lik"})
LOG_LIKELIHOODS = frozenset({"ℓ", "l", "LL", "ll", "loglik", "logL"})
NEGATED_LOG_LIKELIHOODS = frozenset({"NLL", "nll"})
LOSSES = frozenset({"J", "E", "loss", "Loss", "cost", "Cost", "CE", "BCE"})
OBJECTIVES = LIKELIHOODS | LOG_LIKELIHOODS | NEGATED_LOG_LIKELIHOODS | LOSSES
DENSITIES = frozenset({"f", "p", "P", "Pr", "ℙ"})
# Letters that stand for a function where a bracket follows.
FUNCTION_LETTERS = _table(
    {
        "gamma": "Γ",
        "digamma": "ψ Ψ",
        "sigmoid": "σ",
        "ndtr": "Φ",
        "npdf": "φ",
        "beta": "B",
        "normal": "𝓝 N",
        "zeta": "ζ",
    }
)
