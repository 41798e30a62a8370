#!/bin/bash
# A throw-away Slurm cluster with fake hardware. Needs root and, on Debian 12:
#   apt-get install --no-install-recommends slurmctld slurmd slurm-client slurmdbd mariadb-server munge iproute2
#
#   slurm-lab.sh start DIR            create DIR if needed, start everything
#   slurm-lab.sh exec  DIR CMD...     run CMD inside the cluster as root
#   slurm-lab.sh as    DIR USER CMD.. same, as alice, bob, carol or probe
#   slurm-lab.sh halt  DIR DAEMON     stop slurmdbd or slurmctld; `exec DIR DAEMON` starts it again
#   slurm-lab.sh stop  DIR            cancel the jobs, stop everything (DIR is kept)
#
# Slurm daemons listen on every interface, so they run in a private network
# namespace that has only loopback. Private mount and UTS namespaces give them
# their own users and hostname: nothing outside DIR changes.
# DIR must be short (it holds Unix sockets) and its parents world-searchable.
set -euo pipefail
[ $# -ge 2 ] || { sed -n '2,14s/^# \?//p' "$0" >&2; exit 2; }
SELF=$(realpath "$0"); ACTION=$1; DIR=$(realpath -m "$2"); shift 2
NODES="cpu1 cpu2 cpu3 cpu4 gv1 gv2 gp1 ga1"
export SLURM_CONF=$DIR/etc/slurm.conf

# A pid file counts only if that process still carries this cluster's SLURM_CONF.
alive() { [ -s "$DIR/run/$1.pid" ] &&
  grep -qzxF "SLURM_CONF=$SLURM_CONF" "/proc/$(cat "$DIR/run/$1.pid" 2>/dev/null)/environ" 2>/dev/null; }
inside() { alive holder || { echo "not running: $DIR" >&2; exit 1; }
  nsenter -t "$(cat "$DIR/run/holder.pid")" -n -u -m --wd="$DIR/work" \
    env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin LANG=C.UTF-8 TZ=UTC SLURM_CONF="$SLURM_CONF" DIR="$DIR" "$@"; }
await() { for _ in $(seq 120); do "$@" >/dev/null 2>&1 && return; sleep .5; done
  echo "timed out: $* (see $DIR/log)" >&2; exit 1; }
halt() { alive "$1" || return 0; local pid; pid=$(cat "$DIR/run/$1.pid"); kill "$pid"
  for _ in $(seq 300); do alive "$1" || return 0; sleep .2; done; kill -9 "$pid"; }
sql() { mariadb --no-defaults -S "$DIR/run/mysql.sock" "$@"; }

configure() {
  mkdir -p "$DIR"/{etc/host,run,log,state,spool,dev,hooks,work}; chmod 755 "$DIR"; chmod 1777 "$DIR/work"
  touch "$DIR"/dev/gpu{0..7}
  { grep -E '^(root|nobody):' /etc/passwd; local id=5001 u
    for u in alice bob carol probe; do echo "$u:x:$((id++)):5000::/tmp:/bin/sh"; done; } >"$DIR/etc/host/passwd"
  printf 'root:x:0:\nnogroup:x:65534:\nhpc:x:5000:\n' >"$DIR/etc/host/group"
  echo "127.0.0.1 localhost ctl" >"$DIR/etc/host/hosts"
  (umask 077; head -c 128 /dev/urandom >"$DIR/etc/munge.key"
   cat >"$DIR/etc/slurmdbd.conf" <<E
AuthType=auth/munge
AuthInfo=socket=$DIR/run/munge.sock
DbdHost=localhost
DbdPort=6819
SlurmUser=root
PidFile=$DIR/run/slurmdbd.pid
LogFile=$DIR/log/slurmdbd.log
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort=3306
StorageUser=slurm
StoragePass=lab
StorageLoc=slurm_acct_db
E
  )
  cat >"$DIR/etc/gres.conf" <<E
NodeName=gv[1-2] Name=gpu Type=v100 File=$DIR/dev/gpu[0-3]
NodeName=gp1 Name=gpu Type=v100 File=$DIR/dev/gpu[0-7]
NodeName=ga1 Name=gpu Type=a100 File=$DIR/dev/gpu[0-7]
E
  cp "$(dirname "$SELF")/../../../deploy/slurm/gridtally-hook" "$DIR/etc/"
  printf 'directory=%s\nexport SLURM_CONF=%s\n' "$DIR/hooks" "$SLURM_CONF" >"$DIR/etc/gridtally-hook.conf"
  cat >"$SLURM_CONF" <<E
ClusterName=jz
SlurmctldHost=ctl(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$DIR/run/munge.sock
StateSaveLocation=$DIR/state
SlurmdSpoolDir=$DIR/spool/%n
SlurmctldPidFile=$DIR/run/slurmctld.pid
SlurmdPidFile=$DIR/run/slurmd-%n.pid
SlurmctldLogFile=$DIR/log/slurmctld.log
SlurmdLogFile=$DIR/log/slurmd-%n.log
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=1
KillWait=2
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
DefMemPerCPU=1000
SchedulerParameters=sched_interval=1,batch_sched_delay=0,bf_interval=2
GresTypes=gpu
JobCompType=jobcomp/filetxt
JobCompLoc=$DIR/log/jobcomp
JobAcctGatherType=jobacct_gather/linux
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePass=$DIR/run/munge.sock
AccountingStorageTRES=gres/gpu,gres/gpu:v100,gres/gpu:a100
AccountingStorageEnforce=associations,limits,qos,safe
AccountingStoreFlags=job_comment
PrologSlurmctld=$DIR/etc/gridtally-hook
EpilogSlurmctld=$DIR/etc/gridtally-hook
PriorityType=priority/multifactor
PriorityDecayHalfLife=14-0
PriorityCalcPeriod=1
PriorityWeightAge=1000
PriorityWeightFairshare=100000
PriorityWeightJobSize=100
PriorityWeightQOS=10000
NodeName=DEFAULT Sockets=2 ThreadsPerCore=2 RealMemory=192000
NodeName=cpu[1-4] NodeHostname=ctl NodeAddr=127.0.0.1 Port=[17001-17004] CoresPerSocket=20
NodeName=gv[1-2] NodeHostname=ctl NodeAddr=127.0.0.1 Port=[17005-17006] CoresPerSocket=20 Gres=gpu:v100:4
NodeName=gp1 NodeHostname=ctl NodeAddr=127.0.0.1 Port=17007 CoresPerSocket=12 Gres=gpu:v100:8
NodeName=ga1 NodeHostname=ctl NodeAddr=127.0.0.1 Port=17008 CoresPerSocket=24 Gres=gpu:a100:8
PartitionName=DEFAULT MaxTime=100:00:00 DefaultTime=10 State=UP
PartitionName=cpu_p1 Nodes=cpu[1-4] Default=YES
PartitionName=gpu_p13 Nodes=gv[1-2]
PartitionName=gpu_p2 Nodes=gp1
PartitionName=gpu_p5 Nodes=ga1 TRESBillingWeights="CPU=0.5,Mem=0.01G,GRES/gpu=6"
E
  mariadb-install-db --no-defaults --user=root --datadir="$DIR/mysql" --skip-test-db >"$DIR/log/mysql-install.log" 2>&1
}

populate() {
  m() { sacctmgr -i -Q "$@"; }
  m add cluster jz
  m add qos qos_cpu-t3,qos_gpu-t3 Priority=50
  m add qos qos_gpu-dev Priority=80 MaxWall=02:00:00
  m add account abc,xyz
  m add account abc@cpu,abc@v100,abc@a100 parent=abc
  m add account xyz@cpu,xyz@v100 parent=xyz
  m modify account abc,xyz set qos=normal,qos_cpu-t3,qos_gpu-t3,qos_gpu-dev DefaultQOS=normal
  m add user alice,bob account=abc@cpu,abc@v100,abc@a100 DefaultAccount=abc@cpu
  m add user carol account=xyz@cpu,xyz@v100 DefaultAccount=xyz@cpu
  m add user bob account=xyz@cpu
}

case $ACTION in
start)
  if alive holder; then echo "already running: $DIR" >&2; exit 1; fi
  [ -f "$SLURM_CONF" ] || configure
  # Without a second address, Slurm's getaddrinfo() calls fail and slurmdbd exits.
  # An overlay comes first because a useradd on the host undoes a mount on /etc/passwd itself.
  setsid unshare -n -u -m sh -ec 'ip link set lo up; ip addr add 127.0.0.2/8 dev lo; hostname ctl
    mount -t overlay overlay -o "lowerdir=$1/etc/host:/etc" /etc ||
      for f in passwd group hosts; do mount --bind "$1/etc/host/$f" /etc/$f; done
    echo $$ >"$1/run/holder.pid"; exec sleep infinity' sh "$DIR" >"$DIR/log/holder.log" 2>&1 </dev/null &
  await alive holder
  inside env BUFFER_POOL="${BUFFER_POOL:-}" "$SELF" _boot "$DIR" ;;
_boot)
  munged --key-file="$DIR/etc/munge.key" --socket="$DIR/run/munge.sock" --pid-file="$DIR/run/munged.pid" \
    --log-file="$DIR/log/munged.log" --seed-file="$DIR/run/munge.seed"
  setsid mariadbd --no-defaults --user=root --datadir="$DIR/mysql" --socket="$DIR/run/mysql.sock" \
    --pid-file="$DIR/run/mariadb.pid" --bind-address=127.0.0.1 --innodb-buffer-pool-size="${BUFFER_POOL:-128M}" \
    --innodb-flush-log-at-trx-commit=0 --innodb-lock-wait-timeout=900 --loose-innodb-snapshot-isolation=OFF \
    >"$DIR/log/mariadb.log" 2>&1 </dev/null &
  await sql -e 'select 1'
  sql -e "create database if not exists slurm_acct_db;
    grant all on slurm_acct_db.* to slurm@localhost identified by 'lab'"
  slurmdbd; await sacctmgr -n show tres
  [ -f "$DIR/etc/populated" ] || { populate; touch "$DIR/etc/populated"; }
  slurmctld; await scontrol show config
  for n in $NODES; do mkdir -p "$DIR/spool/$n"; slurmd -N "$n"; done
  await sh -c '! sinfo -h -o %t | grep -q unk'
  sinfo ;;
exec) inside "$@" ;;
as) user=$1; shift; inside setpriv --reuid="$user" --regid=hpc --clear-groups "$@" ;;
halt) halt "$1" ;;
stop)
  if alive holder && alive slurmctld; then
    inside timeout 30 sh -c 'squeue -h -o %A | xargs -r scancel; while [ -n "$(squeue -h)" ]; do sleep 1; done' || true
  fi
  for n in $NODES; do halt "slurmd-$n" & done; wait
  for d in slurmctld slurmdbd mariadb munged holder; do halt $d; done ;;
*) echo "unknown action: $ACTION" >&2; exit 2 ;;
esac
