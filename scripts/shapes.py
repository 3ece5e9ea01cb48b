"""Rewrites the bundled token shapes from Gitleaks' `config/gitleaks.toml`.

Usage: python3 scripts/shapes.py PATH/TO/gitleaks.toml

Only rules that know a token by its own form are kept. Those that go by a nearby word,
or that need a measure of entropy to tell a token from code, are left out.
"""

import sys
import tomllib
from pathlib import Path
from typing import Any

OUTPUT = Path(__file__).parents[1] / "src/secrets/shapes.tsv"
BY_NEARBY_WORD = r"[\w.-]{0,50}?"
LEFT_OUT = {
    # They span more than the token, and our own detectors cover them.
    "curl-auth-header",
    "curl-auth-user",
    "jwt-base64",
    "kubernetes-secret-yaml",
    "private-key",
    # They fit hashes, identifiers, base64 or what is public.
    "airtable-personnal-access-token",
    "aws-amazon-bedrock-api-key-short-lived",
    "clickhouse-cloud-api-secret-key",
    "facebook-access-token",
    "flutterwave-public-key",
    "square-access-token",
    "twilio-api-key",
}
# Each takes an ambiguous alternative out of a rule.
NARROWED = {
    "sourcegraph-access-token": "|[a-fA-F0-9]{40})",
    "vault-service-token": r"|s\.(?i:[a-z0-9]{24}))",
}
# Rarer in source code than the rule's own.
KEYWORDS = {
    "authress-service-client-access-key": [".acc-", ".acc_"],
    "cloudflare-origin-ca-key": ["v1.0-"],
    "intra42-client-secret": ["s-s4t2"],
    "jwt": [".eyj"],
    "microsoft-teams-webhook": ["webhookb2"],
    "sourcegraph-access-token": ["sgp_"],
    "vault-service-token": ["hvs."],
}
# A token may also end at a comma or a bracket.
THEIR_END = r"""(?:[\x60'"\s;]|\\[nr]|$)"""
OUR_END = r"(?:[^\w-]|$)"


def row(rule: dict[str, Any]) -> str:
    name = rule["id"]
    pattern = rule["regex"].replace(THEIR_END, OUR_END)
    if name in NARROWED:
        pattern = pattern.replace(NARROWED[name], ")")
    # Their group is the token, unless it is a mere part of it.
    if name in {"microsoft-teams-webhook"}:
        pattern = f"({pattern})"
    keywords = KEYWORDS.get(name, rule["keywords"])
    return "\t".join([name, ",".join(keywords), pattern])


def main() -> None:
    rules = tomllib.loads(Path(sys.argv[1]).read_text())["rules"]
    kept = [
        rule
        for rule in rules
        if "regex" in rule
        and "path" not in rule
        and BY_NEARBY_WORD not in rule["regex"]
        and rule["id"] not in LEFT_OUT
    ]
    OUTPUT.write_text("".join(row(rule) + "\n" for rule in kept))


if __name__ == "__main__":
    main()
