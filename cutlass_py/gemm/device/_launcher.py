"""The object of a device-level operator."""

from __future__ import annotations

from typing import Any, overload

from ...core.descriptions import GemmDescription
from ...core.status import Status
from ...core.template import Object
from ...operators.checks import Refusal, check_unmoved
from ...operators.prepare import Ready, prepare, report
from ...operators.several import run_all, with_any_table
from ._arguments import OperatorArguments


def _make_ready(args: OperatorArguments, workspace: Any) -> tuple[Ready, ...]:
    operator = args._type._owner
    return tuple(prepare(job, workspace, operator._workspace_size(args)) for job in operator._jobs(args))


class Launcher(Object):
    """An operator object: it holds one set of arguments, and the kernel that they need."""

    _launches: tuple[Ready, ...] | None = None

    def __init__(self) -> None:
        """An operator with no arguments yet."""
        self._launches = None

    def initialize(self, args: Any, workspace: Any = None, stream: Any = None) -> Status:
        """Check `args` as `can_implement` does, keep a copy, and compile the kernel if need be.

        The operator keeps the arrays alive. After a failure it holds no arguments, so that `run`
        cannot repeat an earlier call by mistake. `workspace` is an array of any type on the operands'
        device, of `get_workspace_size` bytes; only split-K needs one. Only lists of pointers use
        `stream`: their table is uploaded on it, and the call waits.
        """
        return self._prepare(args, workspace, stream)

    def update(self, args: Any, workspace: Any = None) -> Status:
        """Replace all of the arguments, sizes and scalars included, with the same checks as `initialize`."""
        return self._prepare(args, workspace)

    def run(self, stream: Any = None) -> Status:
        """Compute D from what the arrays hold now.

        On a GPU the work is queued on `stream`, by default the current one of D's library, and the
        call does not wait for it. Without arguments from `initialize`, it returns ``kErrorInternal``.
        """
        if (launches := self._launches) is None:
            return self._report(Refusal(Status.kErrorInternal, "run() needs a successful initialize() first"))
        try:
            run_all(launches, stream)
        except Refusal as refusal:
            return self._report(refusal)
        return Status.kSuccess

    @overload
    def __call__(self, stream: Any = None) -> Status: ...
    @overload
    def __call__(self, args: Any, workspace: Any = None, stream: Any = None) -> Status: ...
    def __call__(self, *given: Any, **named: Any) -> Status:
        """With `args`, `initialize` and then `run`; without, `run` again."""
        if "args" in named or len(given) > 1 or (given and isinstance(given[0], OperatorArguments | tuple)):
            return self._initialize_and_run(*given, **named)
        return self.run(*given, **named)

    @property
    def description(self) -> GemmDescription:
        """What really runs for the arguments that it holds, the CPU included; before that, its type's."""
        if self._ready is None:
            return self._type.description  # type: ignore[no-any-return]
        return self._type._describe(self._ready.job.problem, self._ready.plan.config)  # type: ignore[no-any-return]

    @property
    def _ready(self) -> Ready | None:
        """The first launch, which for most arguments is the only one."""
        return self._launches[0] if self._launches else None

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses and loaded kernels mean nothing to a copy, which starts without arguments.
        rebuild, kind, state = super().__reduce__()
        return rebuild, kind, state | {"_launches": None}

    def _initialize_and_run(self, args: Any, workspace: Any = None, stream: Any = None) -> Status:
        status = self.initialize(args, workspace, stream)
        return self.run(stream) if status is Status.kSuccess else status

    def _prepare(self, args: Any, workspace: Any, stream: Any = None) -> Status:
        self._launches = None
        try:
            launches = self._type._as_arguments(args)._memoized(_make_ready, workspace)
            for ready in launches:
                check_unmoved(ready.job.arguments)
            self._launches = tuple([with_any_table(ready, stream) for ready in launches])
        except Refusal as refusal:
            return self._report(refusal)
        return Status.kSuccess

    def _report(self, refusal: Refusal) -> Status:
        return report(self._type._name, refusal)
