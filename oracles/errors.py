"""What the oracles refuse, and why."""


class ModelError(ValueError):
    """The input is not a valid MDP, or not the one that the env really follows."""


class DivergenceError(ValueError):
    """At γ = 1, some state's total reward is infinite or has no limit."""


def require_fraction(name: str, value: float) -> None:
    if not 0 <= value <= 1:
        raise ValueError(f"{name} is {value}, but should be between 0 and 1")
