"""Which fix to offer when no toolkit here serves. Advice to install a release starts here."""

from cudaup.consumers.base.needs import parts_to_fetch
from cudaup.consumers.base.nvcc import nvcc_fix
from cudaup.consumers.base.role import Context, Role
from cudaup.inventory.conda_support import can_use_conda, conda_fix, getting_conda
from cudaup.model.arch import Arch
from cudaup.model.catalog import installable, is_known
from cudaup.model.fix import LOCK_AGAIN, SYNC, Cudaup, Fix, Option, by_steps, installing
from cudaup.model.problem import Code
from cudaup.model.releases import FIRST_NVCC_WHEEL, can_get_nvcc, nvcc_in_wheels
from cudaup.model.request import Request
from cudaup.model.source import PINNED
from cudaup.model.spec import Spec, parse_spec
from cudaup.model.toolkit import Origin, Toolkit
from cudaup.model.version import Version
from cudaup.overlays.roots import OverlayError
from cudaup.plan.candidates import Candidates
from cudaup.plan.downloads import best_release, newer_than_known, request_for
from cudaup.plan.ranking import compiler_mix
from cudaup.system.machine import Machine


def fix_for(context: Context, candidates: Candidates, role: Role, roles: list[Role]) -> Fix:
    """For a role that is not served. `roles` are those that the fix must not let down."""
    spec, target = candidates.spec, context.target
    if _lacks_only_an_overlay(context, candidates, role):
        return Fix("set CUDAUP_CACHE_DIR to a folder that this user can write")
    if offer := best_release(context, candidates, [role]):
        request = Request(request_for(offer, spec), parts_to_fetch(context, [role], offer))
        return role.own_fix(offer.version) or install_fix(request)
    named = candidates.main if spec else None
    if named and not role.steerable and (fix := role.own_fix(named.version)):
        return fix
    if named and (fix := _adding_nvcc(context, candidates, role, named)):
        return fix
    if spec and role.steerable and (fix := _loosening(context, candidates, role, roles)):
        return fix
    if unknown := [arch for arch in target.archs if not is_known(arch)]:
        return unknown_arch_fix(unknown)
    if named and candidates.ranking.unfitness(named):  # nothing that is added to it can help
        return other_toolkit_fix(context, candidates)
    if fix := role.own_fix(None):
        return fix
    objections = (role.objection(offer) for offer in installable(True))
    if any(problem and problem.code is Code.CODE_NEWER_THAN_DRIVER for problem in objections):
        return Fix(f"upgrade the driver (now CUDA {target.driver}), or ask for other architectures")
    return Fix("ask for other architectures; no one CUDA release serves these")


def _lacks_only_an_overlay(context: Context, candidates: Candidates, role: Role) -> bool:
    """Where no overlay can be written, nothing can be installed either."""
    toolkits = (candidates.named or candidates.ranked) if role.steerable else ()
    try:
        for toolkit in toolkits:
            if "nvcc" in toolkit.components and not role.objection(toolkit):
                context.roots.root(toolkit)
                break
    except OverlayError:
        return True
    return False


def _adding_nvcc(
    context: Context, candidates: Candidates, role: Role, named: Toolkit
) -> Fix | None:
    is_replaceable = named.kind is Origin.STORE or not (candidates.spec and candidates.spec.is_path)
    if not is_replaceable or not lacks_nvcc(role, named):
        return None
    if not candidates.is_locked:
        return nvcc_fix(role, named.version)
    extra = () if can_use_conda(context.machine) else (getting_conda(),)
    advice = "the lock has no nvcc, so lock again with the `conda` extra"
    return by_steps(*extra, LOCK_AGAIN, SYNC, advice=advice)


def lacks_nvcc(role: Role, toolkit: Toolkit) -> bool:
    objection = role.objection(toolkit)
    return bool(objection and objection.lacks("nvcc"))


def _loosening(
    context: Context, candidates: Candidates, role: Role, roles: list[Role]
) -> Fix | None:
    """For when it is the named toolkit that stands in the way."""
    for toolkit in candidates.ranked:
        is_free = not toolkit.private and toolkit not in candidates.named
        if is_free and toolkit.version and not any(other.objection(toolkit) for other in roles):
            return _naming(toolkit)
    can_fetch = best_release(context, candidates._replace(spec=None), [role])
    if can_fetch or not all(map(role.objection, candidates.ranked)):
        return Fix("name no toolkit, or a wider range, so that each consumer can have its own")
    return None


def other_toolkit_fix(context: Context, candidates: Candidates) -> Fix:
    """For a named toolkit that cannot be the main one."""
    for toolkit in candidates.ranked:
        unfit = toolkit.private or candidates.ranking.unfitness(toolkit) or compiler_mix(toolkit)
        if toolkit.version and not unfit:
            return _naming(toolkit)
    if offer := best_release(context, candidates._replace(spec=None), ()):
        series = request_for(offer, None)
        if candidates.named_by == PINNED:
            return by_steps(Cudaup(("pin", series.text)), SYNC, advice="pin a release that suits")
        fix = installing(Request(series), "name a release that suits")
        return fix._replace(options=(Option("toolkit", series.text),))
    any_driver = context.target._replace(driver=None)
    if any(not any_driver.objection(offer.components["ptxas"]) for offer in installable()):
        return Fix("ask for other architectures, or upgrade the driver")
    return Fix("ask for other architectures; no one CUDA release serves these")


def _naming(toolkit: Toolkit) -> Fix:
    return Fix("name a toolkit that suits", options=(Option("toolkit", str(toolkit.version)),))


def install_fix(request: Request) -> Fix:
    if reason := request.spec.why_impossible:
        return Fix(f"name another release, as no CUDA {request.spec} exists; {reason}")
    return installing(request)


def nvcc_install_fix(machine: Machine, version: Version | None) -> Fix:
    """The way to an nvcc of this version's series."""
    series = version.series if version else None
    offered = [o.version.series for o in installable(True) if o.version and "nvcc" in o.components]
    if not series or not (nvcc_in_wheels(series) or series in offered):
        return Fix("name another toolkit, as cudaup cannot fetch an nvcc of this release")
    request = Request(parse_spec(str(series)))
    return by_steps(request) if can_get_nvcc(series, can_use_conda(machine)) else conda_fix(request)


def any_release() -> Spec:
    """What to advise where nothing points to a release."""
    return parse_spec(str(FIRST_NVCC_WHEEL))


def unknown_arch_fix(archs: list[Arch]) -> Fix:
    if any(is_known(Arch(arch.number)) or arch.number < 90 for arch in archs):
        return Fix("check the name")
    return by_steps(
        Request(newer_than_known()), advice="check the name; for a GPU newer than cudaup"
    )
