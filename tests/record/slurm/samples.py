"""One varied day on a mixed cluster, and every form of output that is read of it."""

import subprocess
import time
from random import Random

import capture
from capture import Json
from cluster import BOTH, PAUSED, Cluster, listening, node_line, wait_for
from licenses import REMOTE

LAYOUT = [
    node_line("gpu", 1, 4, "Sockets=2 CoresPerSocket=32 RealMemory=512000 Gres=gpu:a100:8 "
                           "Features=a100,ib"),
    node_line("gpu", 5, 6, "Sockets=2 CoresPerSocket=24 ThreadsPerCore=2 RealMemory=1024000 "
                           "Gres=gpu:h100:4,gpu:t4:2 Features=h100,ib Weight=10"),
    node_line("cpu", 7, 11, "Sockets=2 CoresPerSocket=16 RealMemory=192000 Gres=ssd:no_consume:2"),
    "PartitionName=gpu Nodes=gpu[01-06] Default=YES DefaultTime=01:00:00 MaxTime=7-00:00:00 "
    'TRESBillingWeights="CPU=1.0,Mem=0.25G,GRES/gpu=16" DefMemPerGPU=32000 State=UP',
    "PartitionName=debug Nodes=gpu[01-02],cpu07 MaxTime=02:00:00 MaxNodes=2 QOS=debug LLN=YES "
    "PriorityTier=2 AllowAccounts=research",
    "PartitionName=cpu Nodes=cpu[07-09] MaxTime=UNLIMITED MaxMemPerCPU=6000 DenyQos=high",
    "PartitionName=whole Nodes=cpu[10-11] MaxTime=1-0 OverSubscribe=EXCLUSIVE",
]
GRES = """NodeName=gpu[01-04] Name=gpu Type=a100 File={dev}[0-7]
NodeName=gpu[05-06] Name=gpu Type=h100 File={dev}[0-3]
NodeName=gpu[05-06] Name=gpu Type=t4 File={dev}[4-5]
NodeName=cpu[07-11] Name=ssd Count=2 Flags=CountOnly"""
ACCOUNTS = [
    "add qos low Priority=1", "add qos debug MaxJobsPerUser=1 Flags=DenyOnLimit",
    "add qos high Priority=100 MaxWall=2-0", "add account research fairshare=10",
    "add account vision parent=research fairshare=3", "add account nlp parent=research fairshare=2",
    "add user u1,u2 account=vision qos=normal,high,low",
    "add user u3,u4 account=nlp qos=normal,high,low", *REMOTE,
    "add cluster annex", "add account guests cluster=annex",
    "add user u1 account=guests cluster=annex maxjobs=3",
]
FIELDS = ("JobID,JobName,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,Elapsed,"
          "Timelimit,NNodes,NCPUS,ReqTRES,AllocTRES,NodeList,Priority,Reason,Constraints,"
          "Reservation")
SINCE = "2025-03-03"
SACCT = f"sacct -a -S {SINCE}"
SQUEUE = "%i|%P|%u|%a|%q|%T|%Q|%V|%S|%M|%l|%D|%C|%m|%b|%N|%r|%j"
SINFO = "%N|%P|%T|%c|%C|%m|%G|%f"
COMMANDS = [
    *[
        f"scontrol {flag} show {what}"
        for flag in ("-o", "-d")
        for what in ("nodes", "jobs", "partitions", "reservations", "licenses")
    ],
    "scontrol show config --json",
    "scontrol show jobs --json=v0.0.44",
    "sacctmgr show event --json",
    f"sinfo -N -o {SINFO}",
    f"sinfo -o {SINFO}",
    f"sinfo -M all -N -o {SINFO}",
    "sinfo -N --json",
    "sinfo -N -O NodeList:10,Partition:10,StateLong:12,CPUsState:16,Memory:10,AllocMem:10,"
    "Gres:50,GresUsed:70",
    f"squeue -o {SQUEUE}",
    f"squeue -M all -o {SQUEUE}",
    "squeue -M all --json",
    "sinfo -M all --json",
    "squeue -O JobArrayID:14,State:10,TimeLimit:12,NodeList:16,"
    "tres-alloc:110,tres-per-node:20,tres-per-job:16",
    f"{SACCT} -P -o {FIELDS}",
    f"{SACCT} -P -D -o {FIELDS}",
    f"{SACCT} -P -D -X -o ALL",
    f"{SACCT} -P -D -X -M all -o Cluster,{FIELDS}",
    f"{SACCT} --json",
    f"{SACCT} -D --json",
    "sacctmgr show qos",
    "sacctmgr -P show assoc tree",
    "sshare -a",
    *[
        f"sacctmgr {flag} show {what} start={SINCE}"
        for flag in ("-P", "-p")
        for what in ("event", "reservation")
    ],
    f"sacctmgr show event start={SINCE}",
    f"sacctmgr -P show reservation start={SINCE} format=Name,Start,End,Nodenames,Flags,TRES",
]


def start_annex(cluster: Cluster) -> None:
    """A second cluster, whose nodes never come up."""
    own = (cluster.dir / "slurm.conf").read_text().splitlines()
    kept = [line.replace("/state", "/annex").replace("slurmctld.pid", "annex.pid") for line in own
            if not line.startswith(("ClusterName", "NodeName", "PartitionName"))]
    (cluster.dir / "annex.conf").write_text("\n".join([
        *kept, "ClusterName=annex", "SlurmctldPort=6827", node_line("far", 40, 41, "CPUs=8 "
        "RealMemory=64000"), "PartitionName=far Nodes=ALL Default=YES", ""]))
    cluster.daemons["annex"] = subprocess.Popen(
        ["slurmctld", "-D", "-i"], env=cluster.env | {"SLURM_CONF": f"{cluster.dir}/annex.conf"},
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    wait_for("the annex", lambda: listening(6827))
    wait_for("a job there", lambda: not cluster.attempt(
        "sbatch -M annex -J abroad -t 30 --hold job.sh", "u1").returncode)


def later(cluster: Cluster, minutes: int) -> None:
    time.sleep(4)
    cluster.advance(minutes * 60)
    time.sleep(3)


def morning(cluster: Cluster) -> None:
    cluster.run("sacctmgr -i modify qos normal set MaxTRESPerUser=gres/gpu=32")
    cluster.run("sacctmgr -i modify account nlp set GrpTRES=gres/gpu=40,mem=3T MaxWall=3-0")
    cluster.run("sbatch -J quick -p cpu -t 10 --wrap true", "u2")
    cluster.run("sbatch -J broken -p debug -t 10 --wrap 'exit 3'", "u3")
    cluster.run("sbatch -J sweep -p cpu -t 10 --array=0-2 --wrap true", "u4")
    *_, cancelled, requeued = cluster.start_jobs([
        ("u1", "-J 'resnet 50 | lr=0.1' -N2 --ntasks-per-node=4 -c8 --gres=gpu:a100:4 --mem=200G "
               "-t 1-12 -L mesh:2"),
        ("u2", "-J small --gres=gpu:t4:1 -t 20:00:00 -L cfd@db:2"),
        ("u2", "-J uneven -p cpu -n40 --gres=ssd:1 -t 20:00:00"),
        ("u3", "-J alone -p whole -t 20:00:00"),
        ("u3", "-J regret --gres=gpu:h100:2 -t 8:00:00"),
        ("u4", "-J again --gpus-per-node=2 --mem-per-gpu=32G -t 20:00:00")])
    cluster.run("scontrol update NodeName=cpu11 State=DRAIN Reason=firmware")
    cluster.run("scontrol create reservation Reservation=course StartTime=now Duration=60 "
                "Nodes=gpu04 Accounts=nlp Flags=DAILY")
    later(cluster, 95)
    cluster.run("scontrol update NodeName=cpu11 State=RESUME")
    cluster.run(f"scancel {cancelled}", "u3")
    cluster.run(f"scontrol requeue {requeued}")
    cluster.run(f"scancel {cluster.submit('u2', '-J never -N4 --gres=gpu:a100:8')}", "u2")
    cluster.run("scontrol update NodeName=cpu09 State=DOWN Reason='fan failure, ticket=42'")
    later(cluster, 10)


def afternoon(cluster: Cluster) -> None:
    either = "|" if cluster.version >= 2505 else ","
    cluster.submit("u4", "-J grid --array=1-20%2 --gpus=1 -t 9:00:00")
    cluster.start_jobs([("u1", f"-J either -p cpu -t 600 -L mesh:3{either}solver:2"
                               .replace("mesh:3,", ""))])
    later(cluster, 200)
    cluster.run("scontrol update NodeName=gpu04 State=DRAIN Reason='ECC errors'")
    cluster.run("sacctmgr -i modify resource name=cfd server=db set lastconsumed=11")
    cluster.run("scontrol create reservation Reservation=maint StartTime=2025-03-12T08:00:00 "
                "Duration=8:00:00 Nodes=ALL Users=root Flags=MAINT,IGNORE_JOBS")
    cluster.run("scontrol create reservation Reservation=cores StartTime=now+1hour Duration=300 "
                "Nodes=gpu06 CoreCnt=8 Users=u2 Licenses=solver:1")
    cluster.set_scheduler(PAUSED)
    for user, options in [
            ("u3", "-J urgent --qos=high -N2 --gres=gpu:h100:4 --exclusive -t 1-0"),
            ("u3", "-J pretrain -N3 --exclusive --gres=gpu:a100:8 -t 2-12"),
            ("u1", "-J report -p cpu -t 30 -d afterok:6 --comment='weekly report, do not cancel'"),
            ("u1", "-J held --hold -p debug"),
            ("u2", "-J tonight -p cpu -t 30 --begin=22:00 --nice=50"),
            ("u2", "-J disk -p cpu -t 30 --gres=ssd:2 -c2 --mem-per-cpu=1G"),
            ("u2", "-J remote -p cpu -t 30 -L cfd@db:3"),
            ("u4", f"-J choosy -p cpu -t 30 -L mesh:3{either}solver:1"),
            ("u4", "-J boxed -p whole -t 30"),
            ("u2", "-J picky -C h100 -x gpu06 --gpus-per-task=t4:1 -n2 -t 30 --no-requeue"),
            ("u2", "-J forever -p cpu -t UNLIMITED --mem=6000")]:
        cluster.submit(user, options)


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    cluster.start(LAYOUT, ACCOUNTS, GRES, SchedulerParameters=BOTH, GresTypes="gpu,ssd",
                  AccountingStorageTRES="gres/gpu,gres/gpu:a100,gres/gpu:h100",
                  Licenses="mesh:4,solver:6", PriorityWeightAge="1000",
                  PriorityWeightFairshare="20000", PriorityWeightJobSize="500")
    morning(cluster)
    afternoon(cluster)
    start_annex(cluster)
    time.sleep(8)  # for the jobs to reach the database
    others = {command: cluster.attempt(command, "u1").stdout for command in COMMANDS}
    case = capture.decide(cluster)
    return case | {"tags": [], "others": case["others"] | others}
