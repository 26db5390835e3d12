"""A plan in the making: the edits so far, and the promises that later edits must keep."""

from collections.abc import Iterable

from cudaup.consumers.role import Role
from cudaup.light_typing import NamedTuple
from cudaup.model.edits import Edit, Environ, apply_edits
from cudaup.model.toolkit import Toolkit


class Clash(str):
    """A reason that lies in a promise to another role, and not in the toolkit."""


class Promise(NamedTuple):
    """`role` works, with `toolkit`; or if `may_move`, with whichever the plan leads it to."""

    role: Role
    toolkit: Toolkit
    may_move: bool = False

    def broken_in(self, environ: Environ) -> str | None:
        use = self.role.predict(environ)
        if (
            use.problem
            or self.may_move
            or (use.toolkit and self.role.counts_as(use.toolkit, self.toolkit))
        ):
            return use.problem
        return f"{use.toolkit} would be used instead ({use.why})"


class Draft(NamedTuple):
    base: Environ
    environ: Environ
    edits: tuple[Edit, ...] = ()
    promises: tuple[Promise, ...] = ()
    # Made again after every other edit: how the main toolkit stays first on PATH.
    foremost: tuple[Edit, ...] = ()

    def after(self, edits: Iterable[Edit]) -> "Draft":
        # An edit that is made again counts only in its latest place.
        edits = tuple(reversed(dict.fromkeys(reversed((*self.edits, *edits, *self.foremost)))))
        return self._replace(edits=edits, environ=apply_edits(self.base, edits))

    def promising(self, promise: Promise, steer: bool) -> "Draft | str":
        """This draft with one more promise kept, or the reason why it cannot be.

        With `steer`, the role must have no objection to the toolkit. Without it, nothing is edited
        if the promise holds already.
        """
        promises = (*self.promises, promise)
        if not steer and not promise.broken_in(self.environ):
            return self._replace(promises=promises)
        if not steer and (objection := promise.role.objection(promise.toolkit)):
            return objection
        draft = steered = self._steered(promise)
        # Consumers share variables, so pin down again whichever this has moved.
        for earlier in self.promises:
            if earlier.broken_in(draft.environ) and not earlier.role.objection(earlier.toolkit):
                draft = draft._steered(earlier)
                if promise.broken_in(draft.environ) and not promise.broken_in(steered.environ):
                    return _clash(earlier)
        if problem := promise.broken_in(draft.environ):
            return problem
        for earlier in self.promises:
            if earlier.broken_in(draft.environ):
                return _clash(earlier)
        return draft._replace(promises=promises)

    def relaxed(self, named: list[Toolkit]) -> "Draft":
        """This draft with each role free to move, unless it is on a named toolkit."""
        roots = [toolkit.root for toolkit in named]
        free = (
            p._replace(may_move=p.may_move or p.toolkit.root not in roots) for p in self.promises
        )
        return self._replace(promises=tuple(free))

    def _steered(self, promise: Promise) -> "Draft":
        return self.after(promise.role.steer(promise.toolkit, self.environ))


def _clash(earlier: Promise) -> Clash:
    return Clash(f"would take {earlier.role} away from {earlier.toolkit}")
