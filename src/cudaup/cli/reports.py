"""The JSON forms of toolkits and plans. Fields may be added; none may change or go."""

import json
from typing import Any

from cudaup.model.toolkit import Component, Toolkit
from cudaup.model.version import as_text
from cudaup.plan.result import Plan

SCHEMA = 1


def print_report(**fields: object) -> None:
    print(json.dumps({"schema": SCHEMA, **fields}, indent=2))


def component_json(component: Component) -> dict[str, Any]:
    return {
        "path": component.path,
        "version": as_text(component.version),
        "problem": component.problem,
        **({"archs": component.archs} if component.archs else {}),
    }


def toolkit_json(toolkit: Toolkit) -> dict[str, Any]:
    return {
        "root": toolkit.root,
        "origin": toolkit.origin,
        "found_by": toolkit.found_by,
        "version": as_text(toolkit.version),
        "release": as_text(toolkit.release),
        "private": toolkit.private,
        "coherent": toolkit.coherent,
        "ptx_isa": as_text(toolkit.ptx_isa),
        "archs": toolkit.archs,
        "components": {name: component_json(part) for name, part in toolkit.components.items()},
        "problems": [*toolkit.problems, *filter(None, [toolkit.mix])],
    }


def plan_json(plan: Plan) -> dict[str, Any]:
    main = plan.toolkit
    return {
        "target": {"archs": plan.archs, "driver": as_text(plan.driver)},
        "toolkit": main
        and {"root": main.root, "version": as_text(main.version), "why": plan.reason},
        "consumers": [
            {
                "name": assignment.consumer,
                "part": assignment.part or None,
                "version": as_text(assignment.version),
                "toolkit": assignment.toolkit and assignment.toolkit.root,
                "uses": {
                    name: {
                        "path": tool.path,
                        "version": as_text(tool.version),
                        "why": assignment.reason,
                    }
                    for name, tool in assignment.tools.items()
                },
                "changed": assignment.changed,
                "problem": assignment.problem,
            }
            for assignment in plan.consumers
        ],
        "warnings": plan.warnings,
        "notes": plan.notes,
    }
