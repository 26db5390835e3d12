"""The frameworks whose own builds cannot work on the target, which no choice of toolkit cures."""

from cudaup.consumers.base.build import (
    Failure,
    builds_of,
    failure_of,
    framework_binaries,
    is_beside_the_point,
)
from cudaup.consumers.base.role import Context
from cudaup.model.coverage import devices_of


def failing_builds(context: Context, names: list[str], listed: frozenset[str]) -> list[Failure]:
    """Of the consumers that `names` gives. `listed` is what --for names."""
    machine, target = context.machine, context.target
    devices = devices_of(target, machine.environ)
    with framework_binaries(context) as binaries:
        builds = builds_of([name for name in names if name in (listed or names)], context, binaries)
        failures = [
            failure_of(build, binaries, devices, target.driver)
            for build in builds
            if listed or not is_beside_the_point(build, builds)
        ]
    return list(filter(None, failures))
