#!/usr/bin/env python3
"""Hides the values of variables such as API_TOKEN in what any tool returns."""

import json
import re
import sys

SECRET = re.compile(r"\b(\w*(?:TOKEN|SECRET|PASSWORD)=)\S+")

content = json.load(sys.stdin)["content"]
for part in content:
    if part["type"] == "text":
        part["text"] = SECRET.sub(r"\1[hidden]", part["text"])
json.dump({"content": content}, sys.stdout)
