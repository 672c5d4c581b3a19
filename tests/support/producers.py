"""Real web frameworks with their usual exporters. `/cart/ID` fails once the file `broken` exists.

python producers.py django|flask PORT
"""

import sys
from pathlib import Path


def answer():
    if Path("broken").exists():
        raise RuntimeError("the cart is broken")
    return "ok"


def serve_django(port):
    from wsgiref.simple_server import make_server

    from django.conf import settings
    from django.core.wsgi import get_wsgi_application
    from django.http import HttpResponse
    from django.urls import include, path

    class Urls:
        urlpatterns = []  # noqa: RUF012

    settings.configure(
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=Urls,
        MIDDLEWARE=[
            f"django_prometheus.middleware.Prometheus{when}Middleware" for when in ("Before", "After")
        ],
    )
    Urls.urlpatterns += [
        path("cart/<int:id>", lambda request, id: HttpResponse(answer()), name="cart"),
        path("", include("django_prometheus.urls")),
    ]
    make_server("127.0.0.1", port, get_wsgi_application()).serve_forever()


def serve_flask(port):
    from flask import Flask
    from prometheus_flask_exporter import PrometheusMetrics

    app = Flask("cart")
    PrometheusMetrics(app)
    app.add_url_rule("/cart/<int:id>", "cart", lambda id: answer())
    app.run("127.0.0.1", port)


if __name__ == "__main__":
    {"django": serve_django, "flask": serve_flask}[sys.argv[1]](int(sys.argv[2]))
