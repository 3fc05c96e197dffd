#!/bin/sh
# Runs a command in a network namespace that has only loopback, where the system
# gives one to ordinary users. Elsewhere it runs it as it is, and the benchmarks
# leave out the gateways of others, which may listen on or reach any network.
if unshare --map-root-user --net ip link set lo up 2>/dev/null; then
	exec unshare --map-root-user --net sh -c 'ip link set lo up && exec "$@"' sh "$@"
fi
exec "$@"
