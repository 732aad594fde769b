"""The failures a user can meet, each with its exit code."""


class LedgerError(Exception):
    """Base of every expected failure. The message names the cause and what to do."""

    exit_code = 4


class CheckFailed(LedgerError):
    """A proof, signature or other check said no."""

    exit_code = 1


class BadInput(LedgerError):
    """The request is malformed or past a limit. Nothing was recorded."""

    exit_code = 2


class Refused(LedgerError):
    """A rule said no. `rule` is its stable name."""

    exit_code = 3

    def __init__(self, rule: str, message: str) -> None:
        super().__init__(rule, message)
        self.rule = rule
        self.message = message

    def __str__(self) -> str:
        return self.message


class Unavailable(LedgerError):
    """The ledger is missing, locked, full, unreadable or of a newer format."""


class Damaged(Unavailable):
    """Stored rows do not match their hashes."""


class Unreadable(Damaged):
    """The database cannot give some rows at all. `cause` is that alone, without the advice."""

    def __init__(self, label: str, cause: str) -> None:
        super().__init__(label, cause)
        self.label = label
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"the ledger at {self.label} is damaged: {self.cause}. `loopledger verify` names the "
            "first bad event, and `loopledger copy` saves those before it"
        )
