# Succeeds if the store has room for JetStream to start.
trap 'rm -f /var/lib/nats/room' EXIT
head -c 1048576 /dev/zero >/var/lib/nats/room
