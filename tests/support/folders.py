"""Small synthetic evidence folders. By default: a bad deployment of `checkout` at 10:00, seen until 10:15."""

from rules.text.times import rfc3339
from tests.support.queries import START

END = START + 15 * 60
TIMES = ["--start-time", rfc3339(START), "--end-time", rfc3339(END)]


def at(minute):
    return rfc3339(START + minute * 60)


def metrics_csv(errors_after=60, service="checkout"):
    rows = [
        f"{at(minute)},{service},{endpoint},{requests},{errors},{latency}"
        for minute in range(-90, 15)
        for endpoint, requests, errors, latency in [
            ("POST /pay", 1200, errors_after if minute >= 0 else 4, 120.5),
            ("GET /cart", 800, 2, 40.5),
        ]
    ]
    return "\n".join(["time,service,endpoint,requests,errors,latency_ms", *rows]) + "\n"


def deployments_csv(migration="none", service="checkout"):
    return (
        "time,service,version,id,status,migration\n"
        f"{at(-3000)},{service},v1,dep-1,succeeded,none\n"
        f"{at(-1)},{service},v2,dep-2,succeeded,{migration}\n"
    )


def log_text(message="QueuePool limit of size 5 overflow 10 reached, connection timed out"):
    lines = [f"{at(minute)} INFO served order {minute + 1000}" for minute in range(-90, 15)]
    lines += [f"{at(minute)} ERROR {message}" for minute in range(15) for _ in range(3) if message]
    return "\n".join(sorted(lines)) + "\n"


def write_folder(folder, **files):
    """`log` and each table by its name are a file's text, or None for no file."""
    usual = {
        "metrics": metrics_csv(),
        "deployments": deployments_csv(),
        "flags": "time,flag\n",
        "log": log_text(),
    }
    for name, text in (usual | files).items():
        if text is not None:
            path = folder / ("logs/checkout.log" if name == "log" else f"{name}.csv")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", newline="")
    return folder


def healthy_folder(folder):
    return write_folder(folder, metrics=metrics_csv(errors_after=4), log=log_text(""))
