# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""NVMe over Fabrics, SRP and iSER, with the kernel's initiators and targets."""

import errno
from contextlib import ExitStack, contextmanager

import pytest
from storage import (
    BOTH_OWN,
    RXE_CLIENT,
    RXE_SERVER,
    Fio,
    check_known_bytes_arrive,
    link_nodes,
)

CONFIGFS = "/sys/kernel/config"
RAM_DISK = "/dev/ram0"
FIO_JOBS = ["--bs=4k --iodepth=8", "--bs=37k --iodepth=4", "--bs=512k --iodepth=2"]
DISK_SIZE = len(FIO_JOBS) * Fio.AREA


class Stack:
    """Exports the target's RAM disk and attaches it to the initiator.

    A subclass gives the scripts: export and unexport, start_serving and
    stop_serving (which drops every connection), log_in and log_out.
    """

    def __init__(self, initiator, target):
        self.initiator = initiator
        self.target = target

    @contextmanager
    def attached(self):
        """Yields the path of the initiator's disk."""
        with ExitStack() as cleanup:
            self.target.run(self.export())
            cleanup.callback(self.target.run, self.unexport())
            self.target.run(self.start_serving())
            self.initiator.run(self.log_in())
            cleanup.callback(self.detach)
            yield self.initiator.wait_until(
                f"blockdev --getsz {self.disks} >&2 && echo {self.disks}"
            )

    def detach(self):
        self.initiator.run(self.log_out())
        self.initiator.wait_until(f"! compgen -G '{self.disks}'")


class Nvme(Stack):
    disks = "/dev/nvme*n1"
    NQN = "nqn.2014-08.org.example:disk"
    SUBSYSTEM = f"{CONFIGFS}/nvmet/subsystems/{NQN}"
    PORT = f"{CONFIGFS}/nvmet/ports/1"

    def export(self):
        return f"""
            modprobe nvmet_rdma
            mkdir {self.SUBSYSTEM} {self.SUBSYSTEM}/namespaces/1 {self.PORT}
            cd {self.SUBSYSTEM}
            echo 1 >attr_allow_any_host
            echo {RAM_DISK} >namespaces/1/device_path
            echo 1 >namespaces/1/enable
            cd {self.PORT}
            echo rdma >addr_trtype
            echo ipv4 >addr_adrfam
            echo {self.target.ip} >addr_traddr
            echo 4420 >addr_trsvcid
        """

    def unexport(self):
        return f"""
            {self.stop_serving()}
            rmdir {self.PORT} {self.SUBSYSTEM}/namespaces/1 {self.SUBSYSTEM}
            rmmod nvmet_rdma
        """

    def start_serving(self):
        return f"ln -s {self.SUBSYSTEM} {self.PORT}/subsystems/"

    def stop_serving(self):
        return f"rm -f {self.PORT}/subsystems/{self.NQN}"

    def log_in(self):
        return f"""
            modprobe nvme_rdma
            nvme connect -t rdma -a {self.target.ip} -s 4420 -n {self.NQN} --reconnect-delay=1
        """

    def log_out(self):
        return f"nvme disconnect -n {self.NQN}"


class Scsi(Stack):
    """A fabric of the kernel's SCSI target. A subclass gives its portal group."""

    disks = "/dev/sd?"
    BACKSTORE = f"{CONFIGFS}/target/core/iblock_0/disk"

    def export(self):
        return f"""
            modprobe -a target_core_iblock {self.target_module}
            mkdir -p {self.BACKSTORE} {self.group}/lun/lun_0
            echo udev_path={RAM_DISK} >{self.BACKSTORE}/control
            echo 1 >{self.BACKSTORE}/enable
            cd {self.group}
            ln -s {self.BACKSTORE} lun/lun_0/disk
            mkdir -p acls/{self.initiator_name}/lun_0
            ln -s {self.group}/lun/lun_0 acls/{self.initiator_name}/lun_0/disk
        """

    def unexport(self):
        acl = f"{self.group}/acls/{self.initiator_name}"
        return f"""
            {self.stop_serving()}
            rm {acl}/lun_0/disk {self.group}/lun/lun_0/disk
            shopt -s nullglob
            rmdir {acl}/lun_0 {acl} {self.group}/lun/lun_0 {self.group}/np/* {self.group}
            rmdir $(dirname {self.group}) $(dirname $(dirname {self.group}))
            rmdir {self.BACKSTORE} $(dirname {self.BACKSTORE})
            rmmod {self.target_module}
        """

    def start_serving(self):
        return f"echo 1 >{self.group}/enable"

    def stop_serving(self):
        return f"echo 0 >{self.group}/enable"


class Srp(Scsi):
    target_module = "ib_srpt"
    PORT = 5555
    SERVICE = "0x1234"

    def __init__(self, initiator, target):
        super().__init__(initiator, target)
        self.group = f"{CONFIGFS}/target/srpt/0x{self.first_gid(target)}/tpgt_1"
        self.initiator_name = f"0x{self.first_gid(initiator)[16:]:0>32}"

    @staticmethod
    def first_gid(node):
        gid = node.run(f"cat /sys/class/infiniband/{node.device.name}/ports/1/gids/0").stdout
        return gid.strip().replace(":", "")

    def export(self):
        return f"""
            modprobe ib_srpt srpt_service_guid={self.SERVICE}
            {super().export()}
            echo {self.PORT} >{CONFIGFS}/target/srpt/discovery_auth/rdma_cm_port
        """

    @contextmanager
    def attached(self):
        with super().attached() as disk:
            # ib_srp's flushed completions point into requests that a scheduler frees with the disk.
            self.initiator.run("echo none | tee /sys/block/sd?/queue/scheduler")
            yield disk

    def log_in(self):
        return f"""
            modprobe sd_mod
            modprobe ib_srp reconnect_delay=1 fast_io_fail_tmo=off
            echo id_ext={self.SERVICE},ioc_guid={self.SERVICE},dest={self.target.ip}:{self.PORT} \
                >/sys/class/infiniband_srp/srp-{self.initiator.device.name}-1/add_target
        """

    def log_out(self):
        return """
            shopt -s nullglob
            for port in /sys/class/srp_remote_ports/*; do echo 1 >$port/delete; done
            # The deletion goes on in the background, and unloading waits for it.
            until rmmod ib_srp; do sleep 0.2; done
        """


class Iser(Scsi):
    target_module = "ib_isert"
    IQN = "iqn.2014-08.org.example:disk"
    initiator_name = "iqn.2014-08.org.example:initiator"
    group = f"{CONFIGFS}/target/iscsi/{IQN}/tpgt_1"

    def export(self):
        return f"""
            {super().export()}
            echo 0 >attrib/authentication
            mkdir np/{self.target.ip}:3260
            echo 1 >np/{self.target.ip}:3260/iser
        """

    @contextmanager
    def attached(self):
        self.initiator.run(f"""
            modprobe -a sd_mod ib_iser
            echo InitiatorName={self.initiator_name} >/etc/iscsi/initiatorname.iscsi
        """)
        with ExitStack() as cleanup:
            cleanup.callback(self.initiator.start("exec iscsid --foreground").kill)
            self.initiator.wait_until("ss -Hxl | grep ISCSIADM")
            yield cleanup.enter_context(super().attached())

    def detach(self):
        # rxe may disconnect without acknowledging the reply to its logout, and ib_isert then warns.
        if self.initiator.driver == "rxe":
            self.target.run(self.stop_serving())
        super().detach()

    def iscsiadm(self, action):
        return f"iscsiadm -m node -T {self.IQN} -p {self.target.ip} -I iser {action}\n"

    def log_in(self):
        return self.iscsiadm("-o new") + self.iscsiadm("--login")

    def log_out(self):
        return self.iscsiadm("--logout") + self.iscsiadm("-o delete")


@pytest.fixture(params=[Nvme, Srp, Iser], ids=["nvme", "srp", "iser"])
def stack(request, pair, driver, drivers):
    initiator, target = link_nodes(pair, drivers, driver)
    target.run(f"""
        modprobe brd rd_nr=1 rd_size={DISK_SIZE // 1024}
    """)
    yield request.param(initiator, target)
    target.run("rmmod brd")


@contextmanager
def running_fio(initiator, disk, engine="libaio"):
    common = f"--filename={disk} --ioengine={engine}"
    areas = [f"{common} --offset={n * Fio.AREA} {job}" for n, job in enumerate(FIO_JOBS)]
    fio = Fio(initiator, areas)
    try:
        fio.wait_for_progress()
        yield fio
    finally:
        fio.process.kill()


def check_disk_works(stack, disk):
    assert stack.initiator.checksum(disk) == stack.target.checksum(RAM_DISK)
    check_known_bytes_arrive(stack.initiator, disk, stack.target, RAM_DISK, DISK_SIZE)


def force_reconnect(stack):
    old = stack.initiator.connections()
    assert old
    stack.target.run(stack.stop_serving())
    stack.initiator.wait_for(lambda: not old & stack.initiator.connections(), "a disconnection")
    stack.target.run(stack.start_serving())


def run_with_reconnects(stack, count):
    with stack.attached() as disk, running_fio(stack.initiator, disk) as fio:
        for _ in range(count):
            force_reconnect(stack)
            fio.wait_for_progress()
        fio.stop_and_check()
        check_disk_works(stack, disk)


@pytest.mark.parametrize("drivers", [BOTH_OWN, RXE_SERVER])
def test_io_survives_a_reconnect(stack):
    run_with_reconnects(stack, 1)


@pytest.mark.soak
@pytest.mark.parametrize("drivers", [BOTH_OWN, RXE_SERVER, RXE_CLIENT])
def test_io_survives_many_reconnects(stack):
    run_with_reconnects(stack, 20)


def delete_link_under_io(stack, node):
    with ExitStack() as cleanup:
        with stack.attached() as disk:
            # A disk that is going shrinks to nothing. With libaio, fio would verify
            # the old contents of its buffer after a read of zero bytes.
            fio = cleanup.enter_context(running_fio(stack.initiator, disk, "psync"))
            node.run(f"rdma link del {node.device.name}")
            assert not node.run("ls /sys/class/infiniband").stdout
        # Once the disk is gone each job must end with an error, and never with wrong data.
        assert not {0, errno.EILSEQ} & {job["error"] for job in fio.wait()}, fio.messages
    node.add_link()


@pytest.mark.parametrize(
    ("drivers", "sides"),
    [
        pytest.param(*BOTH_OWN.values, ["initiator", "target"], id=BOTH_OWN.id),
        pytest.param(*RXE_SERVER.values, ["initiator"], id=RXE_SERVER.id, marks=pytest.mark.soak),
        pytest.param(*RXE_CLIENT.values, ["target"], id=RXE_CLIENT.id, marks=pytest.mark.soak),
    ],
)
def test_link_is_deleted_under_io(stack, sides):
    for side in sides:
        delete_link_under_io(stack, getattr(stack, side))
    with stack.attached() as disk:
        check_disk_works(stack, disk)
