"""Photographs the top of a report, down to its timeline.

docs/report.png comes from the transposes, built with -lineinfo:

    warplift run --report transpose.html -- ./transpose medium
    python3 tests/report/picture.py transpose.html docs/report.png
"""

import sys
from pathlib import Path

from browser import Browser

page, picture = map(Path, sys.argv[1:])
browser = Browser()
browser.prefer("light")
browser.open(page, width=1200)
browser.photograph(picture, 0, browser.box("#timeline")["bottom"] + 14)
browser.close()
