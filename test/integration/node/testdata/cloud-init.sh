#!/bin/sh
# Runs cloud-init's stages on the user data on standard input.
set -eu
seed=/var/lib/cloud/seed/nocloud
mkdir -p /etc/cloud "$seed"
cp /run/bin/cloud.cfg /etc/cloud
cat >"$seed/user-data"
printf 'instance-id: i-%s\nlocal-hostname: %s\n' "$(hostname)" "$(hostname)" >"$seed/meta-data"

export PYTHONPATH=/run/cloud-init-root/usr/lib/python3/dist-packages PYTHONDONTWRITEBYTECODE=1
stage() { /usr/bin/python3 -m cloudinit.cmd.main "$@"; }
stage init
stage modules --mode=config
stage modules --mode=final
