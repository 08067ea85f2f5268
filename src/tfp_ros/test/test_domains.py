import socket
from contextlib import ExitStack

import pytest

from tfp_core.errors import TfpError
from tfp_ros import domains
from tfp_ros.domains import claim_sim_domain, refuse_sim_domain


@pytest.fixture
def resources(monkeypatch, tmp_path):
    """A host on which no simulation runs, whatever this one is doing."""
    claim = domains.claim
    monkeypatch.setattr(
        domains, "claim", lambda name, held: claim(f"{tmp_path}/{name}"[-99:], held)
    )
    monkeypatch.setattr(domains, "_domains_in_use", set)
    monkeypatch.delenv("TFP_SIM_DOMAIN_ID")
    with ExitStack() as resources:
        yield resources


def test_each_simulation_gets_its_own_domain_until_it_ends(resources):
    with ExitStack() as first:
        assert (claim_sim_domain(first), claim_sim_domain(resources)) == (77, 78)
    assert (claim_sim_domain(resources), claim_sim_domain(resources)) == (77, 79)


def test_a_spare_domain_is_neither_the_shells_nor_one_in_use(resources, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "78")
    monkeypatch.setattr(domains, "_domains_in_use", lambda: {79})
    assert [claim_sim_domain(resources) for _ in range(2)] == [77, 80]


def test_a_chosen_domain_is_never_shared_or_replaced(resources, monkeypatch):
    monkeypatch.setenv("TFP_SIM_DOMAIN_ID", "12")
    assert claim_sim_domain(resources) == 12
    with pytest.raises(TfpError, match="Another simulation is running in TFP_SIM_DOMAIN_ID=12"):
        claim_sim_domain(resources)


def test_a_real_arm_is_refused_in_a_spare_domain_while_a_simulation_has_it(resources, monkeypatch):
    with ExitStack() as simulations:
        assert [claim_sim_domain(simulations) for _ in range(2)] == [77, 78]
        monkeypatch.setenv("ROS_DOMAIN_ID", "78")
        with pytest.raises(TfpError, match="A simulation is running in ROS_DOMAIN_ID=78"):
            refuse_sim_domain()
    refuse_sim_domain()


def test_an_open_port_shows_its_domain_to_be_in_use():
    domain_id = domains.sim_domain_id()  # this test run's own
    with socket.socket(type=socket.SOCK_DGRAM) as port:
        port.bind(("127.0.0.1", 7400 + 250 * domain_id + 249))
        assert domain_id in domains._domains_in_use()
