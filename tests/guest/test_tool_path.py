# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""`srxe check HOST`: each fault of a path is staged, named, and mended by the printed fix."""

import pytest
from srxe_tool import (
    RTR_FAILURE,
    SPOIL_ICRC,
    STATUS_12,
    TIMEOUT,
    add_chain,
    add_links,
    apply_fix,
    check_documented,
    check_host,
    check_path,
    check_printed_programs,
    check_programs,
    check_recipe,
    commands,
    mac_address,
    pingpong_failure,
    settled_links,  # noqa: F401
    srxe,
    start_pair,
)

soak = pytest.mark.soak
# rxe counts no drops by reason, so with it the check has only its own probes to go by.
any_devices = pytest.mark.parametrize(
    "drivers", [("srxe", "srxe"), pytest.param(("rxe", "rxe"), marks=soak)], ids=["srxe", "rxe"]
)
# From the start of the UDP header, in bits.
OPCODE, PAD_COUNT, DESTINATION_QP = "@th,64,8", "@th,74,2", "@th,104,24"


@pytest.mark.parametrize(
    ("drivers", "family"),
    [(("srxe", "srxe"), "ip6"), (("srxe", "rxe"), "ip4"),
     pytest.param(("rxe", "srxe"), "ip6", marks=soak)],
)
def test_a_good_path_passes(pair, drivers, family):
    a, b = pair
    add_links(pair, drivers)[1].gid_index(b.ip6)
    ours, theirs = check_path(a, b, address=getattr(b, family))
    ours.passed()
    theirs.passed()
    assert getattr(b, family) in ours.json["steps"][1]["text"]
    assert commands(ours.json) == commands(theirs.json, "peer")
    check_printed_programs(ours.json, a, b)


def test_index_1_is_ipv4_on_one_host_and_link_local_on_the_other(pair):
    a, b = pair
    b.run("ip address flush dev eth0 scope global; ip address add fe80::77/64 dev eth0 nodad")
    a.add_link().gid_index(a.ip4)
    device = b.add_link()
    assert device.gid_index("fe80::77") == 1
    b.run(f"ip address add {b.ip4}/24 dev eth0")
    index = device.gid_index(b.ip4)
    assert RTR_FAILURE in pingpong_failure(a, b, "-g 1")

    cause = "index 1 is IPv4 here, but link-local IPv6 on the peer"
    warning = check_path(a, b)[0].warning("gid_family", cause)
    problem = check_path(a, b, "-g 1")[0].problem("gid_family", RTR_FAILURE)
    assert f"1 here and {index} on the peer" in problem["fix"]
    assert warning["commands"] == problem["commands"]
    check_printed_programs(problem, a, b)


def test_ping_works_but_no_index_was_given(pair):
    a, b = pair
    add_links(pair)
    a.run(f"ping -c1 {b.ip4}")
    assert RTR_FAILURE in pingpong_failure(a, b, "")
    assert "need a GID index (-g) even where ping works" in a.run("srxe status").stdout
    check_recipe(srxe(b, "status").passed(), "pingpong", b, a)


def start_mixed_programs(client, client_tool, server, server_tool):
    jobs = start_pair(
        server, f"{server_tool} -e -g 1", client, f"{client_tool} -e -g 1 {server.ip4}"
    )
    server.wait_until("rdma resource show qp | grep 'state RTS.*pingpong'")
    return jobs


def test_rc_program_against_uc_program(pair):
    a, b = pair
    add_links(pair)
    server, client = start_mixed_programs(a, "ibv_rc_pingpong", b, "ibv_uc_pingpong")
    assert STATUS_12 in client.wait(TIMEOUT, check=False).stderr

    assert "uses UC here, but its peer uses RC" in check_host(b).problem("rc_against_uc")["text"]
    ours, theirs = check_path(a, b)
    assert ours.problem("rc_against_uc")["found_by"] == "peer"
    assert "same program on both ends" in theirs.problem("rc_against_uc", "ibv_uc_pingpong")["fix"]
    server.kill()
    srxe(b, "status").warning("rc_against_uc", "Earlier")
    check_printed_programs(ours.json, a, b)


def test_no_command_lowers_an_mtu_below_what_ipv6_needs(pair):
    a, b = pair
    a.run("ip link set eth0 mtu 700")
    add_links(pair)
    problem = check_path(b, a)[0].problem("mtu_differs")
    assert "raise the smallest" in problem["fix"] and not problem["commands"]


def test_uc_program_against_rc_program_on_a_device_without_counters(pair):
    a, b = pair
    add_links(pair, ("srxe", "rxe"))
    jobs = start_mixed_programs(a, "ibv_uc_pingpong", b, "ibv_rc_pingpong")
    a.wait_until("rdma resource show qp | grep 'state RTS.*pingpong'")
    ours, theirs = check_path(a, b)
    ours.problem("rc_against_uc", "uses UC here, but its peer uses RC")
    theirs.problem("rc_against_uc", "uses RC here, but its peer uses UC")
    for job in jobs:
        job.kill()
    check_printed_programs(ours.json, a, b)


@any_devices
def test_firewall_drops_arriving_packets(pair, drivers):
    a, b = pair
    add_links(pair, drivers)
    add_chain(b, "inet guard", "arrivals", "input", "udp dport 4791 drop")
    ours, theirs = check_path(a, b)
    ours.problem("firewall", "from this host reaches the peer, although the other direction works")
    apply_fix(theirs.problem("firewall", "from the peer reaches this host"), b)
    check_path(a, b)[0].passed()


@soak
@any_devices
def test_firewall_drops_leaving_packets(pair, drivers):
    a, b = pair
    add_links(pair, drivers)
    add_chain(a, "ip guard", "departures", "output", "udp dport 4791 drop")
    apply_fix(check_path(a, b)[0].problem("firewall", "this host"), a)
    check_path(a, b)[0].passed()


@any_devices
def test_mtus_differ(pair, drivers):
    a, b = pair
    a.run("ip link set eth0 mtu 9000")
    add_links(pair, drivers)
    large = "ibv_rc_pingpong -g 1 -s 8192"
    check_programs(b, "ibv_rc_pingpong -g 1 -m 4096 -s 512",
                   a, f"ibv_rc_pingpong -g 1 -m 4096 -s 512 {b.ip4}")
    if drivers[0] == "srxe":
        server, client = start_pair(a, f"{large} -m 4096", b, f"{large} -m 4096 {a.ip4}")
        assert STATUS_12 in client.wait(TIMEOUT, check=False).stderr
        server.kill()

    apply_fix(check_path(b, a)[0].problem("mtu_differs", "1500 here and 9000 on the peer"), b, a)
    check_path(b, a)[0].passed()


@any_devices
def test_the_path_carries_less_than_both_hosts(pair, drivers):
    a, b = pair
    for guest in pair:
        guest.run("ip link set eth0 mtu 9000")
    add_links(pair, drivers)
    add_chain(b, "netdev switch", "port", 'ingress device "eth0"', "udp length > 1480 drop")
    apply_fix(check_path(a, b)[0].problem("path_mtu", "Packets of 1024 bytes pass"), a, b)
    check_path(a, b)[0].passed()


@any_devices
def test_the_peers_icrc_is_wrong_on_padded_packets(pair, drivers):
    a, b = pair
    add_links(pair, drivers)
    spoil = f"udp dport 4791 {PAD_COUNT} != 0 {SPOIL_ICRC}"
    add_chain(b, "netdev flaw", "icrc", 'egress device "eth0"', spoil)
    problem = check_path(a, b)[0].problem("padded_icrc", "on the peer gets the checksum (ICRC)")
    assert "Update" in problem["fix"] and "multiples of 4" in problem["fix"]

    check_programs(b, "ibv_rc_pingpong -g 1 -s 64", a, f"ibv_rc_pingpong -g 1 -s 64 {b.ip4}")
    b.run("nft delete table netdev flaw")
    check_path(a, b)[0].passed()


def test_the_peer_speaks_roce_v1(pair):
    """As on a card, index 1 is RoCEv1, whose frames have an Ethernet type of their own."""
    a, b = pair
    device = add_links(pair)[1]
    b.run("ip address add 192.0.2.12/24 dev eth0")
    index = device.gid_index("192.0.2.12")
    gid_type = f"/sys/class/infiniband/{device.name}/ports/1/gid_attrs/types/1"
    b.run(f"echo 'IB/RoCE v1' >/run/v1 && mount --bind /run/v1 {gid_type}")
    try:
        add_chain(b, "netdev old", "v1", 'egress device "eth0"',
                  f"ip saddr {b.ip4} udp dport 4791 ether type set 0x8915")
        assert STATUS_12 in pingpong_failure(a, b, "-g 1")
        check_path(a, b)[0].warning("roce_v1", "index 1 is IPv4 here, but RoCEv1 on the peer")
        problem = check_path(a, b, "-g 1")[0].problem("roce_v1", "index 1 of the peer is RoCEv1")
        assert f"1 here and {index} on the peer" in problem["fix"]
        check_printed_programs(problem, a, b)
    finally:
        b.run(f"umount {gid_type}")


@pytest.mark.parametrize(
    ("drivers", "traffic", "cause"),
    [
        (("srxe", "srxe"), "udp dport 4791", "with a wrong checksum (ICRC)"),
        (("srxe", "rxe"), "", "turns 192.0.2.1, the address of this host, into 192.0.2.11"),
    ],
)
def test_nat_on_a_host(pair, drivers, traffic, cause):
    a, b = pair
    add_links(pair, drivers)
    a.run("ip address add 192.0.2.11/24 dev eth0")
    add_chain(a, "ip hide", "leaving", "postrouting", f"{traffic} snat to 192.0.2.11", "nat")
    problem = check_path(a, b)[0].problem("nat", cause)
    apply_fix(problem, a)
    check_path(a, b)[0].passed()


@soak
def test_nat_on_a_router(pair):
    a, b = pair
    inside = "ip netns exec inside"
    a.run("""set -e
        ip netns add inside
        ip link add gate type veth peer name way netns inside
        ip address add 198.51.100.1/24 dev gate
        ip link set gate up
        ip -n inside address add 198.51.100.2/24 dev way
        ip -n inside link set way up
        ip -n inside route add default via 198.51.100.1
        sysctl -q net.ipv4.conf.{gate,eth0}.forwarding=1""")
    add_chain(a, "ip hide", "leaving", "postrouting", "oif eth0 masquerade", "nat")
    a.add_link("srxe", "way", "inside").gid_index("198.51.100.2")
    b.add_link().gid_index(b.ip4)
    problem = check_path(a, b, caller_prefix=inside)[0].problem("nat", f"into {a.ip4}")
    assert f"exempt packets from 198.51.100.2 to {b.ip4}, and give each host" in problem["fix"]

    a.run(f"nft insert rule ip hide leaving ip saddr 198.51.100.2 ip daddr {b.ip4} accept")
    b.run(f"ip route add 198.51.100.0/24 via {a.ip4}")
    check_path(a, b, caller_prefix=inside)[0].passed()


@soak
@pytest.mark.parametrize(
    ("table", "lost", "options", "finding"),
    [
        ("ip", f"udp dport 4791 {OPCODE} < 0x20", "", "transfer_failed"),
        ("ip", f"udp dport 4791 {DESTINATION_QP} 1", "", "rdma_cm_failed"),
        ("ip6", "icmpv6 type nd-neighbor-advert", "-g 2", "no_neighbour"),
    ],
    ids=["rc", "cm", "neighbour"],
)
def test_a_later_step_fails(pair, table, lost, options, finding):
    a, b = pair
    for device in add_links(pair):
        device.gid_index(device.guest.ip6)
    add_chain(b, f"{table} odd", "leaving", "output", f"{lost} drop")
    for report in check_path(a, b, f"--timeout 15 {options}"):
        report.problem(finding)
    b.run(f"nft delete table {table} odd")
    check_path(a, b, options)[0].passed()


@pytest.mark.parametrize(
    "staging",
    ["ip address del {address}/64 dev eth0",
     pytest.param("sysctl -q net.ipv6.conf.eth0.disable_ipv6=1", marks=soak)],
)
def test_index_0_lacks_its_link_local_address(pair, staging):
    a, b = pair
    b.run(staging.format(address=mac_address(b)))
    add_links(pair)
    pingpong_failure(a, b, "-g 0")

    warning = srxe(b, "status").warning("no_link_local", f"eth0 lacks {mac_address(b)}")
    ours, theirs = check_path(a, b, "-g 0")
    assert ours.problem("no_link_local")["found_by"] == "peer"
    assert theirs.problem("no_link_local", "GID index 0")["commands"] == warning["commands"]
    apply_fix(warning, b)
    check_programs(b, "ibv_rc_pingpong -g 0", a, f"ibv_rc_pingpong -g 0 {b.ip4}")


def test_hosts_connect_by_mac_with_no_address(pair):
    a, b = pair
    for guest in pair:
        guest.run("ip address flush dev eth0 scope global")
        guest.add_link()
    gid = mac_address(b)
    refusal = b.run(f"ucmatose -b {gid} -P ib -f gid", check=False)
    assert refusal.returncode and "bind address failed: No such device" in refusal.stderr

    status = srxe(b, "status").passed()
    for name in "verbs_by_mac", "rdma_cm_by_mac":
        check_documented(*status.json["recipes"][name].values())
    for name in "verbs_by_mac", "rdma_cm_by_mac", "rping":
        assert f"{gid}%eth0" in status.json["recipes"][name]["client"]
        check_recipe(status, name, b, a)
    check_recipe(status, "pingpong", b)
    check_path(a, b, address=f"{gid}%eth0")[0].passed()


@soak
def test_hosts_that_meet_outside_their_rdma_network(pair):
    a, b = pair
    indices = set()
    for guest in pair:
        address = f"2001:db8:{guest.node}::1"
        device = guest.add_link()
        device.gid_index(guest.ip6)
        guest.run(f"ip address add {address}/64 dev eth0 nodad")
        guest.run(f"ip route add 2001:db8::/32 dev eth0 src {address}")
        indices.add(device.gid_index(address))
    (index,) = indices
    stop = check_path(a, b, f"-g {index}")[0].stopped("gid_elsewhere")
    assert commands(stop) == ["srxe check 2001:db8:2::1"]
    check_path(a, b, address="2001:db8:2::1")[0].passed()
