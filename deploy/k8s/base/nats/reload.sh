# nats-server reads its certificates again on SIGHUP, and keeps its connections,
# but does not watch the files. This runs as its child, and sends the signal
# when the kubelet has swapped in a renewed Secret. The first round always
# does, in case that happened while the server started.
#
# clusterctl substitutes variables in braces, so there are none here.
loaded=
while sleep 10 && kill -0 "$PPID"; do
	mounted=$(cat /etc/nats/tls/*.crt /etc/nats/routes/*.crt) || continue
	# A reload starts a stopped JetStream, and crashes the server if that fails.
	if [ "$mounted" != "$loaded" ] && sh /etc/nats/config/room.sh; then
		kill -HUP "$PPID" && loaded=$mounted
	fi
done
