"""Made-up secrets, each with what is left of it once masked. Only the secret parts have a Z."""

_BODY = "\n".join(["ZZ" + "Ab3+" * 15 + "ZZ"] * 3 + ["Zb=="])
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{_BODY}\n-----END OPENSSH PRIVATE KEY-----"

SECRETS = {
    "xoxb-" + "1234567890-Zz": "•••",
    "tokenxoxb-" + "1234567890-Zz": "token•••",
    "sk-" + "Z" * 20: "•••",
    "ghp_" + "Z1" * 18: "•••",
    "mrk_" + "Z1" * 20: "•••",
    "dop_v1_" + "Z1" * 32: "•••",
    "pypi-AgE" + "Z1-" * 20: "•••",
    "ya29." + "Z1_" * 20: "•••",
    "SG." + "Z1" * 11 + "." + "Z-1" * 14: "•••",
    "glc_" + "Z1+/" * 20 + "==": "•••",
    "AKIA" + "Z1" * 8: "•••",
    "line\\nhf_" + "Z1" * 17: "line\\n•••",
    "eyJ" + "Zb" * 8 + ".eyJ" + "Zc" * 12 + ".Zd-_": "•••",
    "postgres://app:Zz@db/app": "postgres://app:•••@db/app",
    "redis://:Z@Z#1@cache:6379": "redis://:•••@cache:6379",
    "https://hooks.slack.com/services/" + "TZ/BZ/" + "Z" * 24: "https://hooks.slack.com/services/•••",
    KEY: "•••",
    KEY.replace("\n", "\\n"): "•••",
    KEY.replace("\n", "\nweb-1  | "): "•••",
    KEY.replace("\n", "\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A\n\n", 1): "•••",
    KEY.replace(_BODY, "Zshort"): "•••",
    KEY.split("\nZb==")[0]: "•••",
}

LABELLED = {
    "DB_PASSWORD=ZZ Z\nHOME=/root": "DB_PASSWORD=•••\nHOME=/root",
    "A_KEY=Z1 MYSQL_PWD=Z2 ADMIN_PW=Z3 PASS=Z4 X=1": "A_KEY=••• MYSQL_PWD=••• ADMIN_PW=••• PASS=••• X=1",
    "db:\n  password: Z horse Z\r\n  port: 5432": "db:\n  password: •••\r\n  port: 5432",
    "  - api-key: 'Z''Z' # ours": "  - api-key: '•••' # ours",
    '{"clientSecret":"Z\\"Z","user":"ada"}': '{"clientSecret":"•••","user":"ada"}',
    '{"log":"{\\"token\\": \\"Z\\"}"}': '{"log":"{\\"token\\": \\"•••\\"}"}',
    '"Env": ["A_TOKEN=Z Z", "B=1"]': '"Env": ["A_TOKEN=•••", "B=1"]',
    "+ A_TOKEN='Z'\\''Z' run": "+ A_TOKEN='•••' run",
    "+ export 'A_TOKEN=Z Z'": "+ export 'A_TOKEN=•••'",
    "declare -x A_TOKEN=$'Z\\nZ'": "declare -x A_TOKEN=$'•••'",
    "aws_secret_access_key = /ZZ+Z/Z": "aws_secret_access_key = •••",
    "GET /?access_token=Z&page=2 200": "GET /?access_token=•••&page=2 200",
    "Server=db;Password=Z;Z;Port=1": "Server=db;Password=•••;Port=1",
    "run --db-password=Z --fast": "run --db-password=••• --fast",
    "[init] root password: Zebra": "[init] root password: •••",
    "spring.datasource.password=$2b$Z": "spring.datasource.password=•••",
    "  tls.key: " + "Z" * 5000: "  tls.key: •••",
    "İ DB_PASSWORD=1234": "İ DB_PASSWORD=•••",
}
