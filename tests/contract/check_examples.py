"""Fails unless each operation of an OpenAPI document has its examples, and each fits its schema."""

import json
import sys
from pathlib import Path

import jsonschema_rs

document = json.loads(Path(sys.argv[1]).read_text())
operations = [operation for item in document["paths"].values() for operation in item.values()]


def with_examples(*bodies):
    for body in bodies:
        for kind, media in body.get("content", {}).items():
            if "example" in media and kind == "application/x-ndjson":
                # Its schema is that of one line.
                yield from ({**media, "example": json.loads(line)} for line in media["example"].splitlines())
            elif "example" in media:
                yield media


for operation in operations:
    name = operation["operationId"]
    requests = list(with_examples(operation.get("requestBody", {})))
    replies = list(with_examples(*operation["responses"].values()))
    parameters = [each for each in operation["parameters"] if each.get("required") or "example" in each]
    assert replies, f"{name} has no example of a reply"
    assert requests or "requestBody" not in operation, f"{name} has no example of a request"
    for part in [*parameters, *requests, *replies]:
        assert "example" in part, f"{name} has no example of {part['name']}"
        schema = {**part["schema"], "components": document["components"]}
        faults = list(jsonschema_rs.iter_errors(schema, part["example"], validate_formats=True))
        assert not faults, f"{name}: {faults}"

print(len(operations), "operations have sound examples")
