"""What is wrong, and what to do about it, as text that also carries its meaning."""


class Fault(str):
    """A clause that says what is wrong. docs/findings.md lists the codes.

    Faults with the same code and `cause` (a path or a variable) are one problem. A `mild` fault
    breaks only some jobs.
    """

    code: str
    cause: str
    mild: bool
    # A command that cures it, where a plan is not the cure.
    command: str

    def __new__(
        cls, code: str, text: str, cause: str = "", *, mild: bool = False, command: str = ""
    ) -> "Fault":
        fault = super().__new__(cls, text)
        fault.code, fault.cause, fault.mild, fault.command = code, cause, mild, command
        return fault

    def worded(self, text: str) -> "Fault":
        return Fault(self.code, text, self.cause, mild=self.mild, command=self.command)

    @property
    def clause(self) -> str:
        return with_subject(self)

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)


class Remedy(str):
    """Advice in words, ending in the `command` that follows it if there is one."""

    advice: str
    command: str

    def __new__(cls, advice: str, command: str = "") -> "Remedy":
        remedy = super().__new__(cls, ": ".join(filter(None, (advice, command))))
        remedy.advice, remedy.command = advice, command
        return remedy


def with_subject(reason: str) -> str:
    """Objections to a toolkit start with their verb, so that they can follow its name."""
    return (
        f"it {reason}" if reason.startswith(("has ", "mixes ", "needs ", "would ")) else str(reason)
    )


def legible(text: str) -> str:
    """Users' text for a message, in which a line break would pass for the next item."""
    return text if text.isprintable() else repr(text)
