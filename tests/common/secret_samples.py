"""Made-up secrets, each with what is left of it once masked. Only the secret parts have a Z."""

_BODY = "\n".join(["ZZ" + "Ab3+" * 15 + "ZZ"] * 3 + ["Zb=="])
KEY = f"-----BEGIN OPENSSH PRIVATE KEY-----\n{_BODY}\n-----END OPENSSH PRIVATE KEY-----"

SECRETS = {
    "xoxb-" + "1234567890-Zz": "•••",
    "tokenxoxb-" + "1234567890-Zz": "token•••",
    "sk-" + "Z" * 20: "•••",
    "ghp_" + "Z1" * 18: "•••",
    "mrk_" + "Z1" * 20: "•••",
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
