"""Finding the command that cures a finding. A plan is offered only if it is seen to cure it."""

import re
import sys
from functools import cached_property

from cudaup.consumers.role import Role
from cudaup.doctor.observation import Observation, pressing_roles
from cudaup.model.choice import Choice
from cudaup.model.shell import quoted
from cudaup.plan.applied import undone
from cudaup.plan.complaints import remedy_for
from cudaup.plan.planner import Planner
from cudaup.plan.setting import Setting
from cudaup.system.machine import Machine

# The release files and the package manager of common distributions.
_GET_COMPILER = {
    "etc/redhat-release": "sudo dnf install gcc-c++",
    "etc/arch-release": "sudo pacman -S gcc",
    "etc/debian_version": "sudo apt-get install g++",
}


class Fixer:
    def __init__(self, setting: Setting, choice: Choice) -> None:
        self._setting = setting
        self._machine: Machine = setting.scene.machine
        self._choice = choice
        # An earlier plan may have set the list that gives the target, and a new one undoes that.
        target, environ = setting.scene.target, self._machine.environ
        if undone(environ)[0].get(target.source) != environ.get(target.source) and not choice.archs:
            self._choice = choice._replace(archs=target.archs)

    def __call__(self, group: list[Observation]) -> str:
        return self._pasteable(self._command(group))

    def _command(self, group: list[Observation]) -> str:
        fault = group[0].fault
        roles = pressing_roles(group)
        if fault.code == "libdevice-mismatch":
            return " && ".join(filter(None, [fault.command, self._plan(roles, exact=True)]))
        if command := next((each.fault.command for each in group if each.fault.command), ""):
            plans = command.startswith(("eval ", "cudaup install "))
            return (
                command.replace("cudaup env", f"cudaup env{self._flags()}", 1) if plans else command
            )
        if limit := next(
            (role.limit for role in roles if role.limit and role.limit.problem is fault), None
        ):
            return limit.remedy.command
        if not roles:
            return "# reinstall this toolkit, or remove it"
        unserved = [role for role in roles if not self._is_cured(role)]
        # Triton calls the compiler by name, which no plan changes.
        if fault.code == "host-compiler-missing" and (
            unserved or any(r.consumer == "triton" for r in roles)
        ):
            return self._get_compiler()
        scene, candidates = self._setting.scene, self._setting.candidates
        remedies = [remedy_for(scene, candidates, role, roles) for role in unserved[:1]]
        if remedies and not remedies[0].command:
            return f"# {remedies[0].advice}"
        # The plan is refused while any required role is unserved, and theirs may bring the rest.
        failing = [each.party for each in self._planner.outcomes if not each.served_by]
        others = [each.role for each in failing if each.required and each.role not in unserved]
        remedies[:0] = [remedy_for(scene, candidates, role, [role]) for role in others]
        commands = dict.fromkeys(each.command for each in remedies if each.command)
        return " && ".join([*commands, self._plan(roles)])

    @cached_property
    def _planner(self) -> Planner:
        scene = self._setting.scene
        same = None if scene.command else self._setting
        return Planner(self._machine, self._choice, (), scene.inventory.python, same)

    def _is_cured(self, role: Role) -> bool:
        if not self._must_be_listed(role):
            return not role.predict(self._planner.draft.environ).problem
        return not all(
            map(role.objection, self._setting.candidates.named or self._setting.candidates.ranked)
        )

    def _must_be_listed(self, role: Role) -> bool:
        planned = [each.party for each in self._planner.outcomes if not each.party.bystander]
        return role.consumer not in (party.role.consumer for party in planned)

    def _plan(self, roles: list[Role], exact: bool = False) -> str:
        spec, listed = self._setting.candidates.spec, set(self._choice.consumers)
        if any(map(self._must_be_listed, roles)):
            # --for leaves the others out, so those that are served now are named too.
            served = [
                each for each in self._planner.outcomes if each.served_by and each.party.matters
            ]
            failing = [each for each in self._planner.outcomes if not each.served_by]
            listed = {each.party.role.consumer for each in served}
            listed -= {each.party.role.consumer for each in failing}
            listed.update(role.consumer for role in roles)
        flags = self._flags(
            {"--toolkit": spec.text if spec else "", "--for": ",".join(sorted(listed))}, exact
        )
        if any("-" in role.variable for role in roles):  # no shell can export it
            return f'cudaup run{flags} -- "$SHELL"'
        return f'eval "$(cudaup env{flags})"'

    def _flags(self, more: dict[str, str] | None = None, exact: bool = False) -> str:
        choice, python = self._choice, self._setting.scene.inventory.python.executable
        options = {
            "--arch": ",".join(map(str, choice.archs)),
            "--driver": str(choice.driver or ""),
            "--python": python if choice.python else "",
            **(more or {}),
        }
        flags = "".join(f" {flag} {quoted(value)}" for flag, value in options.items() if value)
        return flags + (" --exact" if exact or choice.exact else "")

    def _get_compiler(self) -> str:
        machine = self._machine
        if machine.windows:
            return "# start from Visual Studio's x64 Native Tools prompt, which has cl.exe on PATH"
        if machine.environ.get("CC") and machine.which("gcc"):
            return "unset CC"
        listings = self._setting.scene.inventory.listings
        for marker, command in _GET_COMPILER.items():
            if marker.removeprefix("etc/") in listings(f"{machine.sysroot}/etc"):
                return command
        return "conda install -c conda-forge gxx"

    def _pasteable(self, command: str) -> str:
        """Spell `pip` and `cudaup` so that they reach the right environment from this shell."""
        if command.startswith("#"):  # a line break in a path would end the comment
            return " ".join(command.splitlines())
        python = quoted(self._setting.scene.inventory.python.executable)
        pip = f"{python} -m pip install"
        if not self._setting.scene.inventory.has_package("pip") and self._machine.which("uv"):
            pip = f"uv pip install -p {python}"  # `uv venv` makes environments without pip
        cudaup = (
            "cudaup" if self._machine.which("cudaup") else f"{quoted(sys.executable)} -m cudaup"
        )
        spellings = {"pip install": pip, "cudaup": cudaup}
        # Quoted text, which holds users' paths, is matched only to be skipped.
        at_command = r"""'[^']*'|"'"|(?:^|(?<=&& )|(?<="\$\())(cudaup|pip install)\b"""
        return re.sub(at_command, lambda found: spellings.get(found[1], found[0]), command)
