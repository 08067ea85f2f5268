"""Draft a rig file from a running ros2_control robot."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Annotated

import typer

from tfp_core.arm import Urdf
from tfp_core.errors import TfpError, printable
from tfp_driver.drafting.draft import Draft
from tfp_driver.drafting.survey import Survey, Surveyor
from tfp_driver.observer import observe


def _published_urdf(survey: Survey) -> Urdf:
    if not survey.descriptions:
        raise TfpError(
            "No robot_description is published. Start the robot in this ROS_DOMAIN_ID, check "
            "--namespace, or give --urdf FILE."
        )
    if len(set(survey.descriptions.values())) > 1:
        raise TfpError(
            f"Several robots are running: {', '.join(sorted(survey.descriptions))}. "
            "Choose one with --namespace."
        )
    topic = min(survey.descriptions)
    return Urdf(survey.descriptions[topic], topic)


def _create(path: Path, text: str) -> None:
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    print(printable(f"Wrote {path}."))


def command(
    rig: Annotated[Path, typer.Argument(help="The rig file to write. It must not exist.")],
    namespace: Annotated[str, typer.Option(help="Look only at the topics under this.")] = "",
    urdf: Annotated[
        Path | None, typer.Option(help="Default: robot_description, saved beside the rig.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, max=600, help="How long to listen.")] = 2.0,
    wait: Annotated[
        float, typer.Option(min=0, max=600, help="Seconds to wait for the robot to appear.")
    ] = 10.0,
) -> None:
    """Draft a rig file from a running ros2_control robot.

    It only listens, so nothing moves. Read its guesses before you use the rig.
    """
    if os.path.lexists(rig):
        raise TfpError(f"{rig} exists, and is never overwritten. Give another name.")
    description = Urdf.read(urdf) if urdf else None
    with observe("draft_rig", namespace) as observer:
        survey = Surveyor(observer, namespace).listen(wait, seconds, needs_description=urdf is None)
    description = description or _published_urdf(survey)
    draft = Draft(survey, description)
    if urdf is None:
        urdf = rig.with_name(f"{rig.stem}.urdf")
        if urdf == rig or (urdf.exists() and Urdf.read(urdf).text != description.text):
            raise TfpError(
                f"The robot's URDF would overwrite {urdf}. Give the rig another name, or use "
                "that file with --urdf."
            )
        if not urdf.exists():
            _create(urdf, description.text)
    _create(rig, draft.text(os.path.relpath(urdf.resolve(), rig.resolve().parent)))
    print("\nCheck these guesses, which are also at the top of the rig:")
    for guess in draft.guesses:
        print(printable(f"- {guess}"))
    print(
        printable(f"\nA task for this arm has robot.joints: [{', '.join(draft.arm.joint_names)}]")
    )
