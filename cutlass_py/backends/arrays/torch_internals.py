"""Every use of a private name of PyTorch's. They save microseconds a call, or have no public equal.

Where a release lacks one, the public way is taken: it is slower, and gives the same result. Each function
takes the module `torch`, since importing it is the caller's choice.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any


def stream_getter(torch: Any) -> Callable[[int], int]:
    """The function from a device to its current stream's handle. The public one takes as long as a launch."""
    return getattr(
        torch._C, "_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream
    )


def version_raiser(torch: Any) -> Callable[[tuple[Any]], None]:
    """What to call on ``(tensor,)`` so that autograd knows that it was overwritten."""
    return getattr(torch._C, "_increment_version", torch.autograd.graph.increment_version)  # type: ignore[no-any-return]


def tensor_guard(torch: Any, tensors: Sequence[Any]) -> Callable[..., bool] | None:
    """A test that its arguments are like `tensors` in all but their addresses, if PyTorch has one.

    It is the guard that ``torch.compile`` puts on a graph's inputs, which reads every property in one C++
    call. It also fails if autocast or ``torch.jit``'s tracer has since gone on or off.
    """
    try:
        guards = torch._C._dynamo.guards.TensorGuards
        return guards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check  # type: ignore[no-any-return]
    except (AttributeError, TypeError):
        return None


def direct_apply(torch: Any, function: Any) -> Callable[..., Any]:
    """An ``autograd.Function``'s ``apply`` without its Python wrapper, which only ``torch.func`` needs."""
    try:
        return vars(torch._C._FunctionBase)["apply"].__get__(None, function)  # type: ignore[no-any-return]
    except (AttributeError, KeyError, TypeError):
        return lambda *arguments: function.apply(*arguments)  # Sphinx's mock has no `apply` to look up.


def is_traced(torch: Any) -> bool:
    """Whether a compiler, a dispatch mode or forward-mode autograd is on. `tensor_guard` notices none.

    The compiler is asked first, since it could not trace the other questions.
    """
    try:
        return (  # type: ignore[no-any-return]
            torch.compiler.is_dynamo_compiling()
            or torch._C._len_torch_dispatch_stack() > 0
            or torch.autograd.forward_ad._current_level >= 0
        )
    except AttributeError:  # The operator is right in every mode.
        return True


def has_loaded_compiler(torch: Any) -> bool:
    """Until it has, no code is under ``torch.compile``. Loading it takes seconds."""
    return "torch._dynamo" in sys.modules


def is_watched(torch: Any) -> bool:
    """Whether a compiler, a tracer or a transform has to see a call."""
    try:
        return bool(
            is_traced(torch)
            or torch._C._are_functorch_transforms_active()
            or torch._C._is_tracing()
            or (torch._C._is_torch_function_mode_enabled() and is_recorded(torch))
        )
    except AttributeError:
        return True


def is_differentiating(torch: Any) -> bool:
    """Whether a transform of ``torch.func`` is on that takes a derivative in reverse mode."""
    try:
        return any(x.key().name == "Grad" for x in torch._C._functorch.get_interpreter_stack() or ())
    except AttributeError:  # The form that the transforms need is right without them too.
        return not torch.compiler.is_compiling()


def is_recorded(torch: Any) -> bool:
    """Whether ``make_fx``, ``torch.export`` or ``torch.jit.trace`` is making a graph of what PyTorch runs."""
    if torch.jit.is_tracing():
        return True
    tracing = sys.modules.get("torch.fx.experimental.proxy_tensor")
    return tracing is not None and tracing.get_proxy_mode() is not None


@contextlib.contextmanager
def untraced(torch: Any) -> Iterator[None]:
    """Keeps sizes plain integers under ``torch.jit.trace``, which otherwise warns of each comparison."""
    state = getattr(torch._C, "_get_tracing_state", lambda: None)()
    if state:
        torch._C._set_tracing_state(None)
    try:
        yield
    finally:
        if state:
            torch._C._set_tracing_state(state)


def must_dispatch(torch: Any, arrays: tuple[Any, ...]) -> bool:
    """Whether autograd, autocast or a watcher has to see a call on `arrays`."""
    try:
        return bool(
            (torch.is_grad_enabled() and torch._C._any_requires_grad(*arrays))
            or torch._C._is_any_autocast_enabled()
            or is_watched(torch)
        )
    except AttributeError:  # The dispatching path asks the same in public terms.
        return True


def may_autocast(torch: Any) -> bool:
    try:
        return torch._C._is_any_autocast_enabled()  # type: ignore[no-any-return]
    except AttributeError:
        return True


def version_of(torch: Any, tensor: Any) -> int | None:
    """How many times `tensor` has been overwritten, if PyTorch tells."""
    try:
        return tensor._version  # type: ignore[no-any-return]
    except (AttributeError, RuntimeError):  # An inference tensor does not count.
        return None


def may_have_tangents(torch: Any) -> bool:
    return getattr(torch.autograd.forward_ad, "_current_level", 0) >= 0


def is_forward_mode_on(torch: Any) -> bool:
    """Whether it is sure to be. It is off in the ``forward`` of an ``autograd.Function``."""
    try:
        return bool(torch.autograd.forward_ad._current_level >= 0 and torch._C._is_fwd_grad_enabled())
    except AttributeError:
        return False


def without_forward_mode(torch: Any) -> Any:
    """A context in which `is_forward_mode_on` is false."""
    return getattr(torch.autograd.forward_ad, "_set_fwd_grad_enabled", contextlib.nullcontext)(False)


def is_transformed(torch: Any) -> bool:
    """Whether a transform of ``torch.func`` is on, whose tensors may hide their tangents."""
    try:
        return torch._C._are_functorch_transforms_active()  # type: ignore[no-any-return]
    except AttributeError:
        return True


def check_value(torch: Any, holds: Any, message: Callable[[], str]) -> None:
    """Raise `ValueError` unless `holds`. PyTorch's own form lets a symbolic size stay symbolic."""
    if hasattr(torch, "_check_value"):
        torch._check_value(holds, message)
    elif not holds:
        raise ValueError(message())


def is_stand_in(torch: Any, kind: type) -> bool:
    """Whether tracers put tensors of this class, such as ``FakeTensor``, in the place of plain ones."""
    return kind.__module__ in ("torch._subclasses.fake_tensor", "torch._subclasses.functional_tensor")


def has_output_hooks(torch: Any, module: Any) -> bool:
    """Whether a hook reads `module`'s output or that output's gradient."""
    return any(
        vars(module).get(name) for name in ("_forward_hooks", "_backward_hooks", "_backward_pre_hooks")
    )


def has_input_hooks(torch: Any, module: Any) -> bool:
    return bool(vars(module).get("_forward_pre_hooks"))


def is_called_plainly(torch: Any, module: Any) -> bool:
    """Whether a call of `module` runs its class's ``forward`` and nothing else. Compilers can trace this."""
    try:
        everyone = torch.nn.modules.module
        return not (
            module._forward_hooks
            or module._forward_pre_hooks
            or module._backward_hooks
            or module._backward_pre_hooks
            or everyone._global_forward_hooks
            or everyone._global_forward_pre_hooks
            or everyone._global_backward_hooks
            or everyone._global_backward_pre_hooks
            or "forward" in module.__dict__
        )
    except AttributeError:
        return False


def is_replica(torch: Any, module: Any) -> bool:
    """Whether ``DataParallel`` made `module` for one call. Its parent shares the original's children."""
    return bool(vars(module).get("_is_replica"))


def children_of(torch: Any, module: Any) -> dict[str, Any]:
    """`module`'s children by name. ``named_children`` skips one that it has met under another name."""
    return vars(module).get("_modules", {})  # type: ignore[no-any-return]


def active_flop_registries(torch: Any) -> list[dict[Any, Any]]:
    """The formulas of each ``FlopCounterMode`` that is on. No public name leads to them."""
    try:
        modes = torch.utils._python_dispatch._get_current_dispatch_mode_stack()
    except AttributeError:
        return []
    counters: list[Any] = [getattr(mode, "counter", None) for mode in modes]
    return [counter.flop_registry for counter in counters if hasattr(counter, "flop_registry")]
