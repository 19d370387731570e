# Prepares new network, mount and PID namespaces, and runs its arguments in them.
set -eu

ip link set lo up
# This hides any Docker socket that the machine has, and holds all of our engine's state.
mount -t tmpfs -o mode=755 tmpfs /run

# Not exec: the first process of a PID namespace has to reap the orphans.
"$@"
exit
