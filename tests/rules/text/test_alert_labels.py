import pytest

from rules.text.alert_labels import KnownServices, naming_labels, service_of

KNOWN = KnownServices(
    [
        *("pay", "shop", "order-api", "Cart", "billing/ledger", "pdf-exporter", "shard-1", "shard"),
        *("kube-state-metrics", "ingress-nginx-controller-metrics", "node-exporter", "traefik", "haproxy"),
    ]
)
STATE_METRICS = "job=kube-state-metrics service=kps-kube-state-metrics instance=10.0.0.4:8080 namespace=shop"
NGINX = "job=ingress-nginx-controller-metrics service=ingress-nginx-controller-metrics container=controller"


def labels(text):
    return dict(pair.split("=", 1) for pair in text.split())


@pytest.mark.parametrize(
    ("text", "service"),
    [
        ("service=pay job=shop", "pay"),
        ("service=cart", "Cart"),
        ("service=ledger", "billing/ledger"),
        ("service=shard-1", "shard-1"),
        ("service=payments-team job=order-api", "order-api"),
        ("service=pay-metrics job=pay-metrics", "pay"),
        ("service=pay backend=shop", "pay"),
        ("service=pdf-exporter instance=10.0.0.4:80", "pdf-exporter"),
        ("job=shop/order-api", "order-api"),
        ("job=kubernetes-pods app=pay", "pay"),
        ("job=otel-collector exported_job=shop/pay", "pay"),
        ("job=pushgateway exported_job=order-api", "order-api"),
        (f"{NGINX} exported_service=pay exported_namespace=shop", "pay"),
        (f"{NGINX} exported_service=pay-canary", "pay"),
        (f"{NGINX} ingress=order-api-ingress", "order-api"),
        (f"{NGINX} host=pay.example.com", "pay"),
        (NGINX, "ingress-nginx-controller-metrics"),
        (f"{STATE_METRICS} deployment=pay container=kube-state-metrics pod=kps-kube-state-metrics-0", "pay"),
        (f"{STATE_METRICS} pod=order-api-7d9f8b6c5d-x2k4q container=app", "order-api"),
        (f"{STATE_METRICS} pod=pay-primary-7d9f8b6c5d-x2k4q container=istio-proxy", "pay"),
        (f"{STATE_METRICS} pod=pay-2", "pay"),
        (f"{STATE_METRICS} horizontalpodautoscaler=pay-hpa", "pay"),
        ("job=kubelet service=kps-kubelet pod=pay-x2k4q container=app", "pay"),
        ("app=shop source_workload=shop destination_workload=pay-v2", "pay"),
        ("app=shop destination_workload=unknown destination_service=pay.shop.svc.cluster.local", "pay"),
        ("job=envoy-stats envoy_cluster_name=outbound|8080||order-api.shop.svc.cluster.local", "order-api"),
        ("job=traefik service=shop-order-api-80@kubernetes", "order-api"),
        ("job=traefik service=traefik exported_service=shop-pay-http@kubernetes", "pay"),
        ("job=traefik service=pay@docker", "pay"),
        ("job=haproxy proxy=shop_pay_8080", "pay"),
        ("job=haproxy backend=be_pay", "pay"),
        ("job=kong exported_service=shop.pay.80", "pay"),
        ("job=blackbox instance=https://user:word@pay.example.com/healthz?a=b", "pay"),
        ("job=blackbox service=pay instance=https://shop.example.com", "pay"),
        ("client=shop server=pay", "pay"),
        # A name that no source knows is kept, and never traded for the exporter's or a shorter one.
        ("service=pay-worker", "pay-worker"),
        (f"{NGINX} exported_service=search", "search"),
        (f"{STATE_METRICS} pod=search-7d9f8b6c5d-x2k4q container=app", "search"),
        (f"{STATE_METRICS} pod=old-pay-10", "old-pay"),
        # These name none.
        (f"{STATE_METRICS} node=worker-3", None),
        ("job=node-exporter instance=10.0.0.4:9100", None),
        ("job=blackbox instance=https://www.example.com", None),
        ("alertname=DatasourceNoData grafana_folder=shop", None),
    ],
)
def test_the_service_is_found(text, service):
    assert service_of(labels(text), KNOWN) == service


def test_with_no_service_known_the_exporter_is_still_passed_over():
    assert service_of(labels(f"{NGINX} exported_service=pay"), KnownServices([])) == "pay"


def test_the_users_own_labels_come_first():
    assert service_of(labels("component=cart exported_service=pay"), KNOWN, ["component"]) == "Cart"


def test_only_what_may_name_a_service_is_kept():
    given = {"instance": "https://user:word@pay:80/?key=1", "query": "secret", "job": "x" * 300, "app": ""}
    assert naming_labels(given) == {"instance": "pay:80"}
