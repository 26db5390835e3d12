"""`doctor --verify`: real compiles in child processes, compared with the predictions."""

import os
import tempfile

from cudaup.consumers.jit_caches import caches_in
from cudaup.doctor.observation import Observation
from cudaup.doctor.report import Verdict
from cudaup.doctor.trials import Trial, trial_for
from cudaup.model.arch import Arch
from cudaup.model.fault import Fault
from cudaup.plan.choose import Party
from cudaup.system.folders import temporary_files_in
from cudaup.system.machine import cores, resolved
from cudaup.system.process import ProbeError, Runner, timeout_from
from cudaup.system.threads import in_parallel

# Of a consumer with several roles, the first of these is its outcome.
_OUTCOMES = ("failed", "ran", "compiled", "skipped")
_TIMEOUT = 300.0


def verify_all(
    parties: list[Party], gpu: Arch | None, known: list[Observation]
) -> tuple[dict[str, Verdict], list[Observation]]:
    """Each consumer's verdict, and what the compiles add to the `known` observations."""
    verdicts = {party.role.consumer: Verdict("skipped", {}) for party in parties}
    observations: list[Observation] = []
    trials = []
    with tempfile.TemporaryDirectory(
        prefix="cudaup-verify-", ignore_cleanup_errors=True
    ) as scratch:
        for number, party in enumerate(filter(_is_worth_trying, parties)):
            os.mkdir(folder := os.path.join(scratch, str(number)))
            environ = party.role.scene.machine.environ
            timeout = timeout_from(environ, "CUDAUP_VERIFY_TIMEOUT", _TIMEOUT)
            # A compiler that is killed leaves its temporary files, so they go with the folder.
            own = {**caches_in(os.path.join(folder, "caches")), **temporary_files_in(folder)}
            run = Runner({**environ, **own}, timeout, folder)
            trials.append((party, Trial(party.role, party.before, folder, run, gpu)))

        def stop() -> None:
            for _, trial in trials:
                trial.runner.stop()

        failures = in_parallel(_attempt, (trial for _, trial in trials), min(4, cores()), stop)
    for (party, trial), failure in zip(trials, failures, strict=True):
        name = party.role.consumer
        verdict = "failed" if failure else trial.outcome
        outcome = min(verdicts[name].outcome, verdict, key=_OUTCOMES.index)
        verdicts[name] = Verdict(outcome, {**trial.paths, **verdicts[name].resolved})
        observations += _differences(party, trial) + _outcome(party, failure, known)
        observations += [Observation(each, "info", each.cause, party.role) for each in trial.asides]
    return verdicts, observations


def _is_worth_trying(party: Party) -> bool:
    role = party.role
    if not role.scene.target.archs or role.assumption:
        return False
    if role.general_purpose and not party.required:
        return party.worked and not role.only_if_required
    return bool(party.before.tools) or party.required or not role.occasional


def _attempt(trial: Trial) -> str | None:
    try:
        trial_for(trial.role)(trial)
    except ProbeError as error:
        return str(error)
    return None


def _differences(party: Party, trial: Trial) -> list[Observation]:
    role, inventory = party.role, party.role.scene.inventory
    other = role.other_tools(role.scene.machine.environ)
    predicted = {**(other.tools if other else {}), **party.before.tools}
    wrong = []
    for name, path in trial.paths.items():
        tool, actual = predicted.get(name), inventory.identify(name, path)[1]
        if not tool or resolved(tool.path) not in (resolved(path), resolved(actual.path)):
            wrong.append(
                (f"{actual} at {path}", f"{tool} at {tool.path}" if tool else f"no {name}")
            )
    for name, version in trial.versions.items():
        if name in predicted and str(predicted[name].version) != version:
            wrong.append((f"{name} {version}", str(predicted[name])))
    if not wrong:
        return []
    text = f"it really uses {wrong[0][0]}, where cudaup predicted {wrong[0][1]}"
    command = "# please report this, with the output of: cudaup doctor --verify --markdown"
    evidence = tuple(f"used {used}; predicted {expected}" for used, expected in wrong)
    fault = Fault("prediction-wrong", text, wrong[0][0], command=command)
    return [Observation(fault, "warning", evidence, role)]


def _outcome(party: Party, failure: str | None, known: list[Observation]) -> list[Observation]:
    role = party.role
    own = [each for each in known if each.role is role and each.severity != "info"]
    said = [each for each in own if each.severity == "error"]
    causes = [*(each.fault for each in said), *party.before.faults]
    # A missing part is the cause only if the failure names it.
    causes += [
        each.fault
        for each in own
        if any(n in (failure or "") and n in each.fault for n in role.needs)
    ]
    if failure and causes:
        # The failure was foreseen, so it is evidence for that finding and not a new one.
        return [Observation(causes[0], "error", f"the real compile failed: {failure}", role)]
    if failure:
        command = "# rerun the failing job with its output piped into: cudaup explain"
        fault = Fault("verify-failed", "a real compile failed", failure, command=command)
        return [
            Observation(
                fault,
                "error" if party.required or not role.general_purpose else "warning",
                failure,
                role,
            )
        ]
    return [each._replace(evidence="a small test kernel compiled all the same") for each in said]
