"""Schemathesis's command line, with requests steered to the things that the tour left in the shop."""

import json
import os
import zlib
from pathlib import Path

import schemathesis
import schemathesis.cli

RECEIVER_URL = os.environ["RECEIVER_URL"]
TOUR = json.loads(Path("tour.json").read_text())


def is_id(name):
    return name.endswith(("_id", "_ids")) or name == "code"


def with_real_ids(generated, toured):
    """The generated value, with the ids that the tour had in the same places."""
    if isinstance(generated, list) and isinstance(toured, list) and toured:
        return [with_real_ids(entry, toured[0]) for entry in generated]
    if isinstance(generated, dict) and isinstance(toured, dict):
        return {
            name: toured[name] if name in toured and is_id(name) else with_real_ids(value, toured.get(name))
            for name, value in generated.items()
        }
    return generated


@schemathesis.hook
def before_call(_context, case, _options):
    name = case.operation.definition.raw["operationId"]
    toured = TOUR[name]
    # A made-up id gets no further than 404, so only one request in four keeps its own.
    if zlib.crc32(ascii((case.path_parameters, case.query, case.body)).encode()) % 4:
        case.path_parameters = {each: toured["parameters"][each] for each in case.path_parameters or {}}
        case.body = with_real_ids(case.body, toured["request"])

    if name == "addWebhookEndpoint":
        # The server calls this address, so it is never a generated one.
        case.body = {**(case.body if isinstance(case.body, dict) else {}), "url": RECEIVER_URL}
    if name == "setSwitch" and case.body == {"shed": True}:
        # The other routes would then rightly answer 503.
        case.body = {"shed": False}


schemathesis.cli.schemathesis()
