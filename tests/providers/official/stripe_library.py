"""Prints the parameters that the library does not know, its API version, and its signature for a notice."""

import json
import sys

import stripe
from stripe import params

secret, notice, calls = sys.argv[1:]
known = {
    ("POST", "/v1/payment_intents"): params.PaymentIntentCreateParams,
    ("GET", "/v1/refunds"): params.RefundListParams,
    ("POST", "/v1/refunds"): params.RefundCreateParams,
}
print(
    [
        name
        for method, path, form in json.loads(calls)
        for name in form
        if name.split("[")[0] not in known[method, path].__annotations__
    ]
)
print(stripe.api_version)
print(stripe.WebhookSignature.generate_signature_header(notice, secret))
