"""Print the licences of the crates that are built into omp: python3 scripts/notices.py > CRATES.txt"""

import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

NAMES = ("licen", "copying", "copyright", "notice", "unlicense")


def cargo(*args: str) -> str:
    return subprocess.run(["cargo", *args, "--locked"], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout


def main() -> None:
    tree = cargo("tree", "--edges=normal,no-proc-macro", "--prefix=none")
    built_in = {tuple(line.split()[:2]) for line in tree.splitlines()}
    crates: list[str] = []
    users: dict[str, list[str]] = defaultdict(list)
    for crate in json.loads(cargo("metadata", "--format-version=1"))["packages"]:
        name, version = crate["name"], crate["version"]
        if crate["source"] and (name, f"v{version}") in built_in:
            authors = "; ".join(crate["authors"])
            crates.append(f"{name} {version}, {crate['license']}, https://crates.io/crates/{name} {authors}".rstrip())
            # Those of bundled C libraries lie deeper.
            files = sorted(Path(crate["manifest_path"]).parent.rglob("*"))
            texts = [it for it in files if it.name.lower().startswith(NAMES) and it.is_file() and it.suffix != ".rs"]
            for text in dict.fromkeys(it.read_text("utf-8", "replace").strip() for it in texts):
                users[text].append(name)
    sections = [f"{', '.join(names)}:\n\n{text}" for text, names in users.items()]
    sys.stdout.buffer.write(f"\n\n{'-' * 80}\n".join(["\n".join(crates), *sections]).encode() + b"\n")


if __name__ == "__main__":
    main()
