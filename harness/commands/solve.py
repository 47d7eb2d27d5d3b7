def solve() -> None:
    raise NotImplementedError
