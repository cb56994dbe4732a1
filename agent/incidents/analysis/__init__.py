def register() -> None:
    pass


def settle_abandoned() -> None:
    pass
