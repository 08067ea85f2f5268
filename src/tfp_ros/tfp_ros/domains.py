"""ROS domains for simulations. Two in one domain would share a clock and an arm."""

from __future__ import annotations

import os
import socket
from contextlib import ExitStack
from pathlib import Path

from tfp_core.errors import TfpError

DEFAULT_SIM_DOMAIN_ID = 77
# Above 101, a domain's UDP ports lie among those that Linux hands out at random.
SPARE_DOMAIN_IDS = range(78, 102)

# From the RTPS standard.
_FIRST_PORT = 7400
_PORTS_PER_DOMAIN = 250


def sim_domain_id() -> int:
    """The domain that a simulation tries first."""
    text = os.environ.get("TFP_SIM_DOMAIN_ID") or str(DEFAULT_SIM_DOMAIN_ID)
    if not text.isdecimal():
        raise TfpError(
            f"TFP_SIM_DOMAIN_ID is '{text}'. Set it to a ROS domain number, or unset it."
        )
    return int(text)


def _shell_domain_id() -> int | None:
    text = (os.environ.get("ROS_DOMAIN_ID") or "0").strip()
    return int(text) if text.isdecimal() else None


def claim(name: str, resources: ExitStack) -> bool:
    """Hold `name` on this host until `resources` closes or the process dies, unless it is held."""
    holder = socket.socket(socket.AF_UNIX)
    try:
        holder.bind(f"\0{name}")
    except OSError:
        holder.close()
        return False
    resources.enter_context(holder)
    return True


def _claim_for_simulation(domain_id: int, resources: ExitStack) -> bool:
    return claim(f"tfp-sim-domain-{domain_id}", resources)


def _domains_in_use() -> set[int]:
    """Those in which any program on this host has a DDS port open."""
    sockets = Path("/proc/net/udp").read_text().splitlines()[1:]
    ports = (int(line.split()[1].partition(":")[2], 16) for line in sockets)
    return {(port - _FIRST_PORT) // _PORTS_PER_DOMAIN for port in ports}


def claim_sim_domain(resources: ExitStack) -> int:
    """A domain that no other simulation has, held until `resources` closes."""
    first = sim_domain_id()
    if _claim_for_simulation(first, resources):
        return first
    if os.environ.get("TFP_SIM_DOMAIN_ID"):
        raise TfpError(
            f"Another simulation is running in TFP_SIM_DOMAIN_ID={first}. Stop it, choose another "
            "number, or unset the variable to get a free domain."
        )
    # Only the first domain is kept free of real arms, so a spare must be seen to be empty.
    taken = {*_domains_in_use(), _shell_domain_id()}
    for spare in SPARE_DOMAIN_IDS:
        if spare not in taken and _claim_for_simulation(spare, resources):
            return spare
    raise TfpError("Every ROS domain for simulations is in use. Wait for a simulation to end.")


def refuse_sim_domain() -> None:
    """Raise if this shell's domain is one in which a simulation could reach a real arm."""
    domain_id = _shell_domain_id()
    if domain_id == sim_domain_id():
        raise TfpError(
            f"ROS_DOMAIN_ID={domain_id} is the simulator's domain, where a simulation could "
            "reach the real arm. Set it and TFP_SIM_DOMAIN_ID to different numbers."
        )
    with ExitStack() as moment:
        if domain_id is not None and not _claim_for_simulation(domain_id, moment):
            raise TfpError(
                f"A simulation is running in ROS_DOMAIN_ID={domain_id}, and could reach the real "
                "arm. Stop it, or choose another domain."
            )
