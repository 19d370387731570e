"""Reports what cloud-init makes of each payload. See CloudInit in cloudinit.go."""

import base64
import json
import logging
import math
import sys
from unittest import mock

from cloudinit import handlers, util
from cloudinit.config import cc_write_files
from cloudinit.handlers.jinja_template import render_jinja_payload

HOSTNAME, INSTANCE_ID = sys.argv[1:]

# The standard keys, and those that the data sources of the corpus's clouds add.
INSTANCE_DATA = {
    "v1": {
        "cloud_name": "test",
        "instance_id": INSTANCE_ID,
        "local_hostname": HOSTNAME,
        "region": "test-1",
        "availability_zone": "test-1a",
    },
    "ds": {
        "meta_data": {
            "instance-id": INSTANCE_ID,
            "local-hostname": HOSTNAME,
            "local-ipv4": "192.0.2.10",
            "hostname": HOSTNAME,
            "name": HOSTNAME,
            "uuid": "5d1e7c52-8b0a-4f6e-9a41-3c2f0d9b7e11",
            "providerid": "test://" + INSTANCE_ID,
            "provisioningIP": "192.0.2.11",
            "provisioningCIDR": "24",
        }
    },
}


class Warnings(logging.Handler):
    def __init__(self):
        super().__init__(logging.WARNING)
        self.messages = []

    def emit(self, record):
        self.messages.append(record.getMessage())


def load(payload):
    text = util.decode_binary(util.decomp_gzip(payload, decode=False))
    if handlers.type_from_starts_with(text) == "text/jinja2":
        text = render_jinja_payload(text, "payload", INSTANCE_DATA)
        if not text:
            raise ValueError("Jinja gave nothing")
    if handlers.type_from_starts_with(text) != "text/cloud-config":
        raise ValueError("not a cloud-config")
    modules = util.load_yaml(text)
    if modules is None:
        raise ValueError("YAML gave nothing")
    return modules


def writes(entries):
    files = []

    def write_file(path, content, omode, mode):
        content = base64.b64encode(util.encode_text(content)).decode()
        files.append({"path": path, "content": content, "mode": mode, "append": omode == "ab"})

    def chownbyname(_path, user, group):
        files[-1]["owner"] = "%s:%s" % (user or "root", group or "root")

    with mock.patch.multiple(util, write_file=write_file, chownbyname=chownbyname):
        cc_write_files.write_files("write_files", entries, "root:root")
    return files


def plain(value):
    if isinstance(value, dict):
        return {k if isinstance(k, str) else "python: %r" % k: plain(v) for k, v in value.items()}
    if isinstance(value, list):
        return [plain(v) for v in value]
    if value is None or isinstance(value, (str, int)) or isinstance(value, float) and math.isfinite(value):
        return value
    return {"python": repr(value)}


def inspect(payload):
    warnings = Warnings()
    logging.root.handlers = [warnings]
    result = {"warnings": warnings.messages}
    try:
        modules = load(payload)
        result.update(modules=plain(modules), files=writes(modules.get("write_files")))
    except Exception as error:  # On a node, any of them loses the payload or its files.
        result["error"] = "%s: %s" % (type(error).__name__, error)
    return result


json.dump([inspect(base64.b64decode(p or "")) for p in json.load(sys.stdin) or []], sys.stdout)
