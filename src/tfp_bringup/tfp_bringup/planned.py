"""A planned graph, and what both ways of starting it share. It needs only the standard library."""

from __future__ import annotations

import json
import os
import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from tfp_core.errors import TfpError
from tfp_ros.domains import claim_sim_domain
from tfp_ros.spec import NodeSpec

PACKAGE = "tfp_bringup"
# It holds the policy node and the launch files. It depends on this package, so it is only named.
POLICY_PACKAGE = "tfp_policy"
# JSON leaves these unescaped, and YAML refuses them or takes them for the end of a line.
_NOT_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ufffe\uffff]")


@dataclass(frozen=True)
class Graph:
    """Everything that one launch starts."""

    nodes: list[NodeSpec]
    namespace: str
    environment: dict[str, str]
    isolated: bool  # from every other host and domain, and so from any real arm

    @property
    def announcement(self) -> str:
        domain = {**os.environ, **self.environment}.get("ROS_DOMAIN_ID") or "0"
        if not self.isolated:
            return f"Real arm, in ROS domain {domain}."
        variables = f"ROS_DOMAIN_ID={domain}"
        if "ROS_LOCALHOST_ONLY" in self.environment:
            variables += " ROS_LOCALHOST_ONLY=1"
        return f"Isolated on this host. To look in from another shell: export {variables}"

    def in_own_domain(self, resources: ExitStack) -> Graph:
        """An isolated graph in a domain that no other has, for as long as `resources` is open."""
        if not self.isolated:
            return self
        domain = str(claim_sim_domain(resources))
        return replace(self, environment={**self.environment, "ROS_DOMAIN_ID": domain})


def stop_timeout_s(spec: NodeSpec, graph: Graph) -> float:
    """How long a node may take to exit. A real arm's driver holds it until the operator answers."""
    return 86_400.0 if spec.executable == "driver" and not graph.isolated else 15.0


def find_executable(package: str, name: str) -> Path:
    for prefix in os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep):
        path = Path(prefix, "lib", package, name)
        if path.is_file():
            return path
    raise TfpError(
        f"Cannot find the executable {name} of package {package}. "
        "In the checkout, run: make setup && source activate.sh"
    )


def parameter_files(spec: NodeSpec, folder: Path) -> list[str]:
    """Write a node's parameters into `folder`. A node that has none gets no file."""
    values = {key: value for key, value in spec.parameters.items() if value != []}
    if not values:
        return []
    # JSON is YAML with every text quoted. Launch's own files leave "048122071136", "1e3" and "y"
    # bare, and ROS reads those as numbers and a truth value.
    path = folder / f"{spec.name}.yaml"
    text = json.dumps({"/**": {"ros__parameters": values}}, ensure_ascii=False)
    text = _NOT_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
    path.write_text(text, encoding="utf-8")
    return [str(path)]
