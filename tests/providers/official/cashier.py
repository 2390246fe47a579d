"""Prints the type of each request, which the library has verified, then its signature for a notice."""

import json
import sys
from datetime import UTC, datetime

from standardwebhooks import Webhook

secret, notice, seconds, requests = sys.argv[1:]
webhook = Webhook(secret)
print(*(webhook.verify(body, headers)["type"] for body, headers in json.loads(requests)))
print(webhook.sign("notice", datetime.fromtimestamp(int(seconds), UTC), notice))
