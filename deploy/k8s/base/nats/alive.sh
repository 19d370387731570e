# The liveness probe. JetStream never gets over a failed write: it turns itself
# off, or leaves one replica behind for good, until the server is restarted.
case $(printf 'GET /healthz HTTP/1.0\r\n\r\n' | nc 127.0.0.1 8222) in
*"200 OK"*) exit 0 ;;
# A restart brings no quorum back, and this node may be the last to carry direct passes.
*"meta leader"*) exit 0 ;;
esac

# A server cannot start on a full disk, so the restart waits until there is room.
! sh /etc/nats/config/room.sh
