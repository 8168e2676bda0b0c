#!/usr/bin/env bash
# Starts two Ray nodes and MinIO on this machine, runs COMMAND or else a shell, and stops them.
#
#   infra/local-cluster.sh [COMMAND [ARG...]]
#
# COMMAND finds Ray and the empty bucket s3://nightfuse through its environment.
# CPUS_PER_NODE sets the size of a node. MINIO_DATA names a folder that keeps the bucket.
set -euo pipefail

checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
PATH="$PATH:$checkout/.venv/bin:$checkout/.tools/bin"
for program in ray minio; do
    if ! command -v "$program" >/dev/null; then
        echo "error: $program is not on the PATH; see docs/guides/deploying.md" >&2
        exit 2
    fi
done
# A submitted job runs the nodes' `python`, which must be the one that Ray is installed for.
PATH="$(dirname "$(realpath "$(command -v ray)")"):$PATH"

folder=$(mktemp -d /tmp/nightfuse.XXXX) # Short, because Ray puts sockets in it.
servers=()
stop() {
    trap '' INT TERM
    for ((n = ${#servers[@]} - 1; n >= 0; n--)); do
        kill "${servers[n]}" 2>/dev/null || true
        for _ in {1..75}; do # A node that is still starting may not heed the signal.
            kill -0 "${servers[n]}" 2>/dev/null || break
            sleep 0.2
        done
        kill -KILL -- "-${servers[n]}" 2>/dev/null || true
    done
    rm -rf "$folder"
}
trap stop EXIT
trap 'exit 130' INT
trap 'exit 143' TERM

# serve NAME SIGN COMMAND...: start a server, and wait until its log shows SIGN.
serve() {
    local name=$1 sign=$2 log="$folder/$1.log"
    shift 2
    : >"$log"
    set -m # A process group of its own: Ctrl-C spares it, and `stop` reaches all that it starts.
    (cd "$checkout" && HOME=$folder PYTHONUNBUFFERED=1 exec "$@") >"$log" 2>&1 </dev/null &
    set +m
    servers+=($!)
    until grep -q "$sign" "$log"; do
        for server in "${servers[@]}"; do
            if ! kill -0 "$server" 2>/dev/null; then
                echo "error: a server ended while $name was starting:" >&2
                tail -n 12 "$folder"/*.log >&2
                exit 2
            fi
        done
        sleep 0.2
    done
}

read -r secret s3 gcs dashboard client first_agent second_agent < <(python -c '
import secrets, socket
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(6)]
print(secrets.token_hex(20), *(each.getsockname()[1] for each in sockets))')

# Nothing here may reach your own accounts or clusters, or ask which cloud this is.
unset "${!AWS_@}" "${!RAY_@}"
echo '{}' >"$folder/ray_bootstrap_config.yaml"
export AWS_EC2_METADATA_DISABLED=true AWS_DEFAULT_REGION=us-east-1
export AWS_ENDPOINT_URL="http://127.0.0.1:$s3" AWS_ACCESS_KEY_ID=nightfuse AWS_SECRET_ACCESS_KEY=$secret
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN=$secret RAY_TMPDIR=$folder RAY_USAGE_STATS_ENABLED=0
export RAY_JOB_STOP_WAIT_TIME_S=30 RAY_GRACEFUL_SHUTDOWN_DRAIN_TIMEOUT_S=0 RAY_worker_niceness=0

data=${MINIO_DATA:-$folder/minio}
mkdir -p "$data/nightfuse" # MinIO takes a folder for a bucket.
serve MinIO "API:" env MINIO_ROOT_USER=nightfuse MINIO_ROOT_PASSWORD="$secret" MINIO_UPDATE=off \
    MINIO_BROWSER=off minio server "$(cd "$data" && pwd)" --address "127.0.0.1:$s3"

node=(ray start --block --node-ip-address=127.0.0.1 --num-cpus="${CPUS_PER_NODE:-1}")
node+=(--object-store-memory=200000000 --min-worker-port=0 --max-worker-port=0)
serve head "Ray runtime started" "${node[@]}" --head --port="$gcs" --dashboard-port="$dashboard" \
    --ray-client-server-port="$client" --dashboard-agent-listen-port="$first_agent"
serve worker "Ray runtime started" "${node[@]}" --address="127.0.0.1:$gcs" \
    --dashboard-agent-listen-port="$second_agent"

export RAY_ADDRESS="127.0.0.1:$gcs" RAY_API_SERVER_ADDRESS="http://127.0.0.1:$dashboard"
echo "Two Ray nodes: $RAY_API_SERVER_ADDRESS. MinIO, with s3://nightfuse: $AWS_ENDPOINT_URL." >&2
if [ $# -eq 0 ]; then
    echo "Leave this shell to stop them." >&2
    set -- "${SHELL:-bash}"
fi
"$@"
