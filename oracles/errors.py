"""What the oracles refuse, and why."""


class ModelError(ValueError):
    """The input is not a valid MDP, or not the one that the env really follows."""


class DivergenceError(ValueError):
    """At γ = 1, some state's total reward is infinite or has no limit."""


class PrecisionError(ValueError):
    """The values exist, but doubles cannot hold them or cannot prove any digit of them."""

    @classmethod
    def overflow(cls) -> "PrecisionError":
        return cls("the values overflow floating point; scale the rewards down")

    @classmethod
    def no_digit(cls) -> "PrecisionError":
        return cls(
            "floating point can prove no digit of the values: an episode can last too many steps, "
            "or a loop costs too little beside the other rewards. Use a smaller γ or a horizon"
        )


def fraction(name: str, value: float) -> float:
    """The value as a double. A narrower float would set the precision of all that it meets."""
    if not 0 <= value <= 1:
        raise ValueError(f"{name} is {value}, but should be between 0 and 1")
    return float(value)
