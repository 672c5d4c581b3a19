import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rules.text.redaction import MASK, Redactor

redact = Redactor()
KEY_LINE = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj"

# What stands between « and » is the secret. All are made up.
SECRETS = [
    "Authorization: «Bearer abcdefghij» rejected",
    "authorization=«Basic dXNlcjpwYXNz»",
    '{"Authorization":"«Token 0a1b2c3d4e»","path":"/"}',
    "map[Authorization:«[Bearer t0ken-value]» Accept:[*/*]]",
    'Authorization: «Digest username="a", response="6629fae4"»',
    "sent Bearer «sEcReT.t0ken_1» upstream",
    "postgres://«app:hunter2»@db.internal:5432/shop",
    "redis://«:p@ss:w0rd»@cache:6379/0",
    "amqp://«guest:ab/cd+ef»@broker/vhost",
    "https://«t0kenonly»@git.example.com/repo.git",
    "app:«hunter2»@tcp(db:3306)/shop",
    "jdbc:oracle:thin:scott/«tiger»@db:1521/orcl",
    "jdbc:mysql://db/shop?user=app&password=«hunter2»&ssl=true",
    "Server=db;User Id=sa;Password=«Hunter2!»;Encrypt=true",
    "DB_PASSWORD=«hunter» started",
    "password: «swordfish» was refused",
    "password = «swordfish»",
    "password = '«sword fish»'",
    "password='«two words»' user=app",
    '{"password": "«a \\"quoted\\" one»", "user": "app"}',
    '{"body":"{\\"client_secret\\":\\"«s3cr3t»\\",\\"n\\":1}"}',
    "{'api_key': '«abc»'}",
    ':password=>"«hunter2»"',
    'password="«never closed»',
    "X-Api-Key: «0123abcd»",
    "token: «abcdefgh»",
    "token: «Bearer abcdefgh»",
    "accessToken=«abc123», expires=60",
    "AWS_SECRET_ACCESS_KEY=«wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY»",
    "GET /blob?sv=2020&sig=«a%2Fb»&se=1",
    "invalid token «f00dfeed42» for tenant",
    "mysql --password «hunter2» shop",
    "curl -u admin:«hunter2» http://host",
    "CREATE USER app WITH PASSWORD '«hunter2»'",
    "<password>«hunter2»</password>",
    "Cookie: «sid=abc; theme=dark»",
    "Set-Cookie: «id=a3fWa; HttpOnly»",
    '{"cookie":"«sid=abc; b=c»","error":"connection refused"}',
    "JSESSIONID=«1A530637289A03B0»",
    "got «eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJl» from the client",
    "key «AKIA" + "IOSFODNN7EXAMPLE» is disabled",
    "using «ghp_" + "a1B2" * 9 + "»",
    "using «sk-ant-" + "api03-abcdefghijkl»",
    "using «xoxb-" + "1234-5678-abcdefgh»",
    "https://hooks.slack.com/services/«T000/B000/XXXX»",
    f"read «-----BEGIN RSA PRIVATE KEY-----\n{KEY_LINE}\nab==\n-----END RSA PRIVATE KEY-----» from disk",
    "«-----BEGIN PRIVATE KEY-----\\nMIIE»",
    f"«{KEY_LINE}»",
    "no account for «jane.doe+shop@example.co.uk».",
    "GET /find?who=«jane%40example.com»",
    "card «4111111111111111» declined",
    "card «5555 5555 5555 4444», «3782-822463-10005»",
]
HARMLESS = [
    "registry.example.com:5000/team/app@sha256:" + "0123456789abcdef" * 4,
    "docker://app:1.2@sha256:" + "ab12" * 16,
    "https://registry.example.com:5000/app@sha256:" + "ab12" * 16,
    "pkg@1.2.3 @scope/pkg@1.2.3-rc.beta lib@v2.0.1.RELEASE action@main",
    "git@github.com:team/app.git at 9fceb02d0ae598e95dc970b74767f19372d61af8",
    "cannot refresh the access token: invalid_grant",
    "POST /api/v1/password/reset GET /oauth/token GET /users/{id}/sessions",
    "/api/v1/warehouseservice/inventory/reservations/pendingConfirmation/listAll",
    "new-password-flow reset_password=true token-refresh-v2 secret-santa",
    'sum by (code) (rate(http_requests_total{service="auth",route=~"/token"}[5m]))',
    "check the credentials in PROMETHEUS_TOKEN",
    "set username and password_env, or token_env",
    'token_env = "LOKI_TOKEN"',
    "check the token in K8S_API_TOKEN",
    "LOKI_TOKEN: not set",
    "cannot get token: connection refused",
    "invalid credentials: user is locked",
    "token-service: 503 from auth:8080 and token:8080",
    "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
    "password authentication failed; Bearer authentication is required",
    "max_tokens=1024 bypass=cache cache_key=cart",
    "order 4111111111111112 at 1772359200000 and 1772359200000007",
    "trace 4bf92f3577b34da6a3ce929d0e0e4736 id 123e4567-e89b-12d3-a456-426614174000",
    "risk-assessment-service-with-a-long-name sk-learn",
]


@pytest.mark.parametrize("marked", SECRETS)
def test_only_the_secret_is_masked(marked):
    expected = "".join(MASK + part.partition("»")[2] if "»" in part else part for part in marked.split("«"))
    assert redact(marked.replace("«", "").replace("»", "")) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize("text", HARMLESS)
def test_names_versions_and_advice_are_left_alone(text):
    assert redact(text) == text


def test_own_patterns_apply_and_leave_the_mask_alone():
    own = Redactor([r"CUST-\d+", "red", "x*"])
    assert own("CUST-42 is red, password=abc") == f"{MASK} is {MASK}, password={MASK}"
    assert own(own("CUST-42 password=abc")) == f"{MASK} password={MASK}"


PIECES = [*"\"'=: @/\\,[]\n.-", "password", "token", "Bearer ", "://", "a1b2c3d4", "x.com", "cookie", MASK]


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*PIECES, "4111111111111111", "Authorization"]), max_size=14).map("".join))
def test_redacting_twice_changes_nothing(text):
    assert redact(redact(text)) == redact(text)
