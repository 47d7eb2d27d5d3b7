def init() -> None:
    raise NotImplementedError


def grade() -> None:
    raise NotImplementedError


def gradescope() -> None:
    raise NotImplementedError


