def reproduce() -> None:
    raise NotImplementedError
