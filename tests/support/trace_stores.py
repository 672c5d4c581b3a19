"""What the fakes of trace stores share."""

import base64


def otlp_batches(trace_id, time, failed=False, service="checkout", protobuf=False):
    """`service` calls payments. Protobuf's own JSON has base64 ids and names for enums."""

    def spelled(digits):
        return base64.b64encode(bytes.fromhex(digits)).decode() if protobuf else digits

    def batch(name, span_id, **more):
        span = {
            "traceId": spelled(trace_id),
            "spanId": spelled(span_id),
            "name": "pay",
            "startTimeUnixNano": str(int(time * 1e9)),
            "endTimeUnixNano": str(int((time + 0.05) * 1e9)),
            **more,
        }
        resource = {"attributes": [{"key": "service.name", "value": {"stringValue": name}}]}
        return {"resource": resource, "scopeSpans": [{"spans": [span]}]}

    status = {"code": "STATUS_CODE_ERROR" if protobuf else 2} if failed else {}
    return [
        batch(service, "0a" * 8),
        batch("payments", "0b" * 8, parentSpanId=spelled("0a" * 8), status=status),
    ]


def sides(traces, onset, callee="payments"):
    """The calls to `callee` and their errors, before the onset and since."""
    calls = [call for call in traces.calls if call.callee == callee]
    return [(side.calls, side.errors) for side in traces.around(onset, calls)]
