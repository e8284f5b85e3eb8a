#!/usr/bin/env bash
# Sweeps on a real Slurm of one node, which this script starts and stops. It needs root, and
# Debian's slurm-wlm, munge and iproute2. It uses $WARPLIFT, or else makes a release build.
#
# Slurm listens on every address that it can see. So all of this runs in namespaces of its own,
# which have only loopback, and whose processes end with the script.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ $$ != 1 ]; then
  target=$(realpath "${CARGO_TARGET_DIR:-target}")
  [ -n "${WARPLIFT:-}" ] || cargo build --locked --release --package warplift
  WARPLIFT=$(realpath "${WARPLIFT:-$target/release/warplift}")
  export WARPLIFT XDG_CACHE_HOME=$target/tmp/cache XDG_DATA_HOME=$target/tmp/data
  "$WARPLIFT" toolkit install >/dev/null
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  "$WARPLIFT" run -- nvcc -arch=compute_75 tests/fixtures/timed.cu -o "$work/timed"
  unshare --net --uts --pid --mount-proc --fork --kill-child tests/slurm.sh "$work"
  exit
fi

work=$1
cd "$work"
ip link set lo up
# Slurm's look-ups of localhost fail unless some interface has an address other than 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
hostname localhost
export SLURM_CONF=$work/slurm.conf
mkdir state spool
cat >slurm.conf <<END
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=$work/munge.socket
StateSaveLocation=$work/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=$work/slurmctld.pid
SlurmdPidFile=$work/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
# Fewer than the points, so that some tasks take several.
MaxArraySize=10
NodeName=localhost CPUs=2
PartitionName=main Nodes=ALL Default=YES
END
mungekey --create --keyfile munge.key
munged --foreground --force --key-file munge.key --socket "$work/munge.socket" \
  --pid-file munge.pid --seed-file munge.seed >munged.log 2>&1 &

fail() {
  echo "FAILED: $*"
  tail -n 8 ./*.log
  exit 1
}

# Runs a command until it succeeds.
await() {
  for _ in {1..1200}; do
    "$@" 2>/dev/null && return
    sleep 0.1
  done
  fail "never came to hold: $*"
}

node_is_idle() { [ "$(sinfo --noheader --format=%T)" = idle ]; }
queue_is_empty() { [ -z "$(squeue --noheader)" ]; }
await test -S munge.socket
slurmctld -D >slurmctld.log 2>&1 &
slurmd -D >slurmd.log 2>&1 &
await node_is_idle

# While the file `gate` exists, the twelve points on the A100 wait.
cat >point <<'END'
echo "${SLURM_JOB_ID:-local}" >>started
while [ -e gate ] && [ "$WARPLIFT_GPU" = a100 ]; do sleep 0.1; done
exec ./timed mixed
END
# A name that a careless job script would run, or expand.
name='it'\''s $(touch made) `touch made` %j ; "'
grid=(--gpu h100,a100 --set timing.l2.latency=100,200,400,800 --set timing.dram.latency_ns=80,160,320)
sweep=("$WARPLIFT" sweep --cold-caches "${grid[@]}")
subject=(-- sh point "$name")

has_done() { [ "$(ls "$1/points" | wc -l)" -ge "$2" ]; }
expect_same() {
  cmp local/results.csv "$1/results.csv" && cmp local/plot.svg "$1/plot.svg" || fail "$2"
  echo "ok: $2"
}

# Starts a sweep in a folder, and kills it once it has done some points and reached the gate.
kill_after() {
  touch gate
  "${sweep[@]}" --output "$1" "${@:3}" "${subject[@]}" 2>>sweep.log &
  await has_done "$1" "$2"
  kill -KILL $!
  wait $! 2>/dev/null || true
  [ ! -e "$1/results.csv" ] || fail "a killed sweep left a table"
}

"${sweep[@]}" --output local "${subject[@]}"
[ "$(grep -c ,ok, local/results.csv)" = 24 ] || fail "24 points, locally"
[ "$(grep -o ',ok,1,[0-9]*' local/results.csv | sort -u | wc -l)" -gt 12 ] || fail "they differ"

rm started
"${sweep[@]}" --output "$name" --slurm --sbatch=--time=5 "${subject[@]}"
[ "$(wc -l <started) $(sort -u started | wc -l)" = "24 10" ] || fail "24 points in 10 tasks"
[ ! -e made ] && [ ! -e "$name/slurm/made" ] || fail "a name was run"
[ "$(ls "$name"/slurm/*.log | wc -l)" = 10 ] || fail "each task has a log"
expect_same "$name" "on Slurm"

kill_after killed 12
rm gate started
"${sweep[@]}" --output killed "${subject[@]}"
[ "$(wc -l <started)" -le 12 ] || fail "finished points ran again"
expect_same killed "killed halfway, and resumed"

rm started
kill_after left 2 --slurm
"${sweep[@]}" --output left --slurm "${subject[@]}" 2>left.log &
await grep -q "waiting for job" left.log
rm gate
wait $! || fail "collecting a job"
[ "$(wc -l <started)" = 24 ] || fail "a job that was still running was submitted again"
expect_same left "the submitter killed, and its job collected"

touch gate
"${sweep[@]}" --output cancelled --slurm --jobs 2 "${subject[@]}" 2>cancelled.log &
await has_done cancelled 4
scancel --me
wait $! && fail "a cancelled job passed"
grep -q 'failed,.*its Slurm task ended early.*CANCELLED' cancelled/results.csv || fail "no reason"
grep -q ,ok, cancelled/results.csv || fail "the finished points were lost"
await queue_is_empty
[ -z "$(pgrep -f '^sh point')" ] || fail "a point outlived its job"
rm gate
"${sweep[@]}" --output cancelled "${subject[@]}"
expect_same cancelled "the job cancelled, and the rest run locally"

"${sweep[@]}" --output refused --slurm --sbatch=--partition=absent "${subject[@]}" 2>refused.log &&
  fail "a refused job passed"
grep -q "invalid partition" refused.log || fail "sbatch's complaint was lost"
echo "ok: sbatch's refusal is passed on"
