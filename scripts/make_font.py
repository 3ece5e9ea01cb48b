#!/usr/bin/env python3
"""Pack X.Org's public-domain 8x13 font for snapcompact.

    scripts/make_font.py 8x13.bdf

Each glyph becomes 15 bytes: its code point (big-endian) and 13 rows, in order of code point.
"""

import re
import sys
from pathlib import Path

TARGET = Path(__file__).parent.parent / "src/compaction/snapcompact/8x13.bin"
GLYPH = re.compile(r"^ENCODING (\d+)$.*?^BBX 8 13 0 -2$\s+^BITMAP$(.*?)^ENDCHAR", re.MULTILINE | re.DOTALL)


def main() -> None:
    source = Path(sys.argv[1]).read_text(encoding="latin-1")
    glyphs = sorted((int(code), bytes.fromhex(rows)) for code, rows in GLYPH.findall(source))
    if len(glyphs) != source.count("STARTCHAR") or any(len(rows) != 13 for _, rows in glyphs):
        sys.exit("That is not the 8x13 font: some glyphs have another size.")
    TARGET.write_bytes(b"".join(code.to_bytes(2, "big") + rows for code, rows in glyphs))
    print(f"{len(glyphs)} glyphs")


if __name__ == "__main__":
    main()
