"""Log messages that hold a secret, in the wording of real frameworks, and made-up values to put in them."""

VALUES = ("Zq8xK2mN7pLw4Rt9", "x7Kq", "wombatfig", "KQZMWOPT", "739184", "p@s$-W0!r#d^z", "aGk+b3/Rlc9xQ==")
TOKENS = ("Zq8xK2mN7pLw4Rt9", "739184", "9d4c1be07a52f3866c01", "k2m9x7q4w8z1", "qZxKwPmTvBnR")

# `§` stands for the value.
FORMS = [
    # Pairs
    "django.request POST=<QueryDict: {'username': ['bob'], 'new_password2': ['§']}>",
    "csrf failed csrfmiddlewaretoken=§ path=/pay",
    'Parameters: {"user"=>{"current_password"=>"§"}, "commit"=>"Save"}',
    "cannot start: SENDGRID_KEY=§ region=eu",
    "env DB_PASSWORD_PROD=§ rejected",
    "PGPASSWORD=§ pg_dump failed",
    "-Djavax.net.ssl.keyStorePassword=§ failed",
    "failed LoginRequest(username=bob, password=§, remember=true)",
    "failed Config{User:app Passwd:§ Net:tcp}",
    'failed Settings { api_key: Some("§"), retries: 3 }',
    "failed Settings(stripe_key=SecretStr('§'))",
    "failed Array ( [user] => bob [pwd] => § )",
    'failed %{"pin" => "§"}',
    "failed { accessToken: '§', expires: 60 }",
    "failed { refresh_token: `§` }",
    "failed Server=db;Uid=sa;Pwd=§;Encrypt=true",
    "failed AccountName=shop;AccountKey=§;EndpointSuffix=core",
    "connect failed host=db password=Ab3;§ user=app",
    "failed os.environ['HMAC_SECRET'] = '§'",
    "failed headers={X-Auth-Token=[§], Accept=[*/*]}",
    "failed map[X-Vault-Token:[§] Accept:[*/*]]",
    "failed requests.get(url, auth=('bob', '§'))",
    'failed {"credentials": {\n  "user": "bob",\n  "phrase": "§"\n}}',
    r'failed body="{\"data\":\"{\\\"secret\\\":\\\"§\\\"}\"}"',
    "Incorrect API key provided: §",
    "failed, card number: §",
    "failed verification_code=§",
    "failed nationalId=§",
    'failed {"cardCvc":"§"}',
    "failed connect.sid=§",
    'failed {:api-key "§", :user "bob"}',
    'failed {password,<<"§">>}',
    'failed a:1:{s:8:"password";s:7:"§";}',
    "failed password: |\n  §",
    "failed two_factor_code=§",
    "failed recovery_codes=['§', 'x']",
    # Tuples and argument lists
    "failed Headers([('host', 'shop'), ('x-csrf-token', '§')])",
    "failed rawHeaders: [ 'Host', 'shop', 'Authorization', '§' ]",
    'failed INSERT binds [["email_verified", true], ["reset_token", "§"]]',
    'failed args=["vault","login","--client-secret","§","--quiet"]',
    "Command failed: az login --service-principal -u app -p § --tenant shop",
    "Command '['redis-cli', '-h', 'cache', '-a', '§', 'ping']' returned non-zero exit status 1",
    "Command '['curl', '-u', 'bob:§', 'http://shop']' returned non-zero exit status 7",
    "failed: mysql -h db -uroot -p§ shop",
    "failed: sshpass -p '§' ssh db",
    "failed: sqlcmd -S db -U sa -P § -Q select",
    "failed exec [pg_restore --db-password § --clean]",
    "failed: keytool -storepass § -list",
    # Name and value objects
    "failed []EnvVar{EnvVar{Name:API_TOKEN,Value:§,ValueFrom:nil,}}",
    "failed env:\n- name: SMTP_PASS\n  value: §\n- name: PORT",
    'failed [{"value":"§","key":"client_secret"}]',
    "failed ParameterKey=DBPassword,ParameterValue=§",
    "1 validation error for User\npassword\n  Too short [type=too_short, input_value='§', input_type=str]",
    "failed [{'type': 'string_too_short', 'loc': ('body', 'password'), 'msg': 'Too short', 'input': '§'}]",
    "Field error in object 'user' on field 'password': rejected value [§]; codes [Size]",
    "failed { value: '§', msg: 'Invalid', path: 'password', location: 'body' }",
    # XML and forms
    'failed <wsse:Password Type="PasswordText">§</wsse:Password>',
    "failed <cardSecurityCode><![CDATA[§]]></cardSecurityCode>",
    'failed <property name="hibernate.connection.password" value="§"/>',
    'failed <entry key="apiKey">§</entry>',
    "failed <name>fs.s3a.secret.key</name><value>§</value>",
    'failed Content-Disposition: form-data; name="password"\r\n\r\n§\r\n--boundary',
    # Encoded text
    "failed user%5Bpassword%5D=§&commit=Save",
    "failed next=%2Flogin%3Fapi_key%3D§%26page%3D2",
    "failed totp_code: §",
    "failed state=%257B%2522otp%2522%253A%2522§%2522%257D",
    r"failed body={\x22password\x22: \x22§\x22}",
    "failed {&quot;token&quot;:&quot;§&quot;}",
    r"failed {\u0022secret\u0022:\u0022§\u0022}",
    "failed GET /oauth/callback?state=1&code=§ HTTP/1.1",
    # SQL
    "failed [SQL: UPDATE users SET hash=? WHERE id=?]\n[parameters: ('§', 7)]\n(Background on this error)",
    "failed INSERT INTO users (name, api_token) VALUES ('bob', '§')",
    "DETAIL:  Failing row contains (7, bob, §, null).",
    "DETAIL:  Key (session_token)=(§) already exists.",
    "Duplicate entry '§' for key 'users.phone'",
    "failed ==> Parameters: bob(String), §(String)",
    "failed binding parameter [2] as [VARCHAR] - [§]",
    "failed GET /password/reset/§ 500",
    "failed CREATE USER app IDENTIFIED BY '§'",
]

# Here only its form tells a value from the next word of a sentence or a route.
TOKEN_FORMS = [
    "failed GET /accounts/reset/MQ/§/ 500",
    "failed GET /api/invitations/§/accept",
    "failed GET https://shop.example/verify-email/§?lang=en",
    "the verification code § has expired",
    "OTP § was rejected",
    "invalid api key § for tenant",
    'exchange failed {"grant_type":"authorization_code","code":"§"}',
]

CASES = [
    (form, value)
    for forms, values in ((FORMS, VALUES), (TOKEN_FORMS, TOKENS))
    for form in forms
    for value in values
]


def leaks(value, text):
    """Whether any four characters of `value` in a row are in `text`."""
    return any(value[start : start + 4] in text for start in range(len(value) - 3))
