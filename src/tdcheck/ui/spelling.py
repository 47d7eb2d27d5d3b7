"""An error handler for encoders, which spells out the field's notation where it cannot be shown."""

import codecs

HANDLER = "tdcheck.spell"
_SPELLED = {
    **{"α": "alpha", "γ": "gamma", "ε": "epsilon", "λ": "lambda", "π": "pi", "ρ": "rho"},
    **{"δ": "delta", "θ": "theta", "τ": "tau", "σ": "sigma", "β": "beta", "Σ": "sum"},
    **{"−": "-", "·": "*", "×": "x", "→": "->", "←": "<-", "…": "...", "±": "+/-", "²": "^2"},
    **{"≤": "<=", "≥": ">=", "≈": "~", "≠": "!=", "∞": "inf", "′": "'"},
}


def _spell(error: UnicodeError) -> tuple[str, int]:
    if not isinstance(error, UnicodeEncodeError):
        raise error
    characters = error.object[error.start : error.end]
    return "".join(_SPELLED.get(each, ascii(each)[1:-1]) for each in characters), error.end


codecs.register_error(HANDLER, _spell)
