"""What the report shows once its script has run. Needs warplift and chromium on PATH."""

import copy
import json
import subprocess
import tempfile
import unittest
from pathlib import Path

from browser import Browser

TRANSPOSE = Path(__file__).parents[1] / "workloads/transpose.cu"
NAIVE_LINE = "for (int j = 0; j < 32; j += 8) out[x * rows + y + j] = in[(y + j) * cols + x];"
TILED_LINE = (
    "for (int j = 0; j < 32; j += 8) out[(x0 + ty + j) * rows + y0 + tx] = tile[tx][ty + j];"
)
MARKUP = "</script><!--<script>x=1</script><img src=x onerror=x=1>&amp;\"'{script}{runs}"


class Page(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.warplift(
            "run", "--", "nvcc", "-arch=compute_75", "-lineinfo", TRANSPOSE, "-o", "transpose"
        )
        options = ["--cold-caches", "--report", "transpose.html", "--stats", "transpose.json"]
        cls.warplift("run", *options, "--", "./transpose")
        cls.browser = Browser()
        cls.addClassCleanup(cls.browser.close)

    @classmethod
    def warplift(cls, *arguments):
        subprocess.run(
            ["warplift", *arguments], cwd=cls.folder, check=True, stdout=subprocess.DEVNULL
        )

    def setUp(self):
        self.stats = json.loads((self.folder / "transpose.json").read_text())
        self.naive, self.tiled, self.padded = self.stats["launches"]
        self.browser.prefer("light")

    def tearDown(self):
        """No page has an error, a figure that is no number, or a need of anything else."""
        browser = self.browser
        self.assertNotRegex(browser.texts("main")[0], r"NaN|undefined|Infinity|\bnull\b|\[object")
        self.assertEqual(browser.seen("Runtime.exceptionThrown"), [])
        self.assertEqual(
            [it for it in browser.seen("Log.entryAdded") if it["entry"]["level"] == "error"], []
        )
        fetched = [
            it for it in browser.seen("Network.requestWillBeSent") if it["type"] != "Document"
        ]
        self.assertEqual([it for it in fetched if not it["request"]["url"].startswith("data:")], [])

    def show(self, *runs, **options):
        names = [f"{letter}.json" for letter in "ab"[: len(runs)]]
        for name, run in zip(names, runs):
            (self.folder / name).write_text(json.dumps(run))
        self.warplift("report", *names, "-o", "page.html")
        self.browser.open(self.folder / "page.html", **options)

    def shows(self, selector, *expected):
        self.assertEqual(self.browser.texts(selector), list(expected))

    def facts(self):
        return dict(zip(self.browser.texts("#subject dt"), self.browser.texts("#subject dd")))

    def test_the_bad_lines_of_the_transposes_are_on_the_first_screen(self):
        self.browser.open(self.folder / "transpose.html")
        self.shows("h1", "transpose")
        # A column of words takes 32 sectors where 4 would do, and all 32 lanes meet in one bank.
        self.shows(".finding.uncoalesced .what", "Uncoalesced store 8× the sectors it needs")
        self.shows(
            ".finding.uncoalesced :is(code, .place, .name b)",
            NAIVE_LINE,
            "transpose.cu:8",
            "transpose_naive",
        )
        self.shows(".finding.conflicts .what", "Bank conflicts 31 extra passes per load")
        self.shows(
            ".finding.conflicts :is(code, .place, .name b)",
            TILED_LINE,
            "transpose.cu:17",
            "transpose_tiled<0>",
        )
        self.assertLess(self.browser.box("#findings")["bottom"], 400)

    def test_a_finding_leads_to_its_line_and_that_to_its_instructions(self):
        self.show(self.stats)
        self.browser.click(".finding.conflicts")
        self.shows("#subject .name b", "transpose_tiled<0>")
        self.shows("#lines tr.conflicts :is(code, .tag)", TILED_LINE, "bank conflicts +31")
        colours = self.browser.each("#lines tr.source", "getComputedStyle(it).backgroundColor")
        self.assertEqual(sum(colour != "rgba(0, 0, 0, 0)" for colour in colours), 1)
        cycles = [int(it.replace(",", "")) for it in self.browser.texts("#lines .source .cycles")]
        self.assertAlmostEqual(sum(cycles), self.tiled["cycles"], delta=len(cycles))

        self.browser.click("#lines tr.conflicts")
        loads = self.browser.texts("#lines tr.ptx.conflicts code")
        self.assertEqual([text.split(".u32")[0] for text in loads], ["ld.shared"] * 4)

    def test_without_source_lines_the_findings_are_instructions(self):
        for kernel in self.stats["kernels"]:
            kernel["sources"] = []
            kernel["lines"] = [line | {"source": None} for line in kernel["lines"]]
        self.show(self.stats)
        self.assertRegex(self.browser.texts(".finding.uncoalesced code")[0], r"^st\.global")
        self.assertIn("Build with -lineinfo", self.browser.texts("#lines")[0])

    def test_kernels_are_listed_by_time_and_can_be_sorted(self):
        for launch, seconds in zip(self.stats["launches"], [2e-6, 5e-3, 3e-3]):
            launch["seconds"] = seconds
        self.show(self.stats)
        self.shows(
            "#kernels .name b", "transpose_tiled<0>", "transpose_tiled<1>", "transpose_naive"
        )
        self.shows("#kernels td.time", "5 ms 62%", "3 ms 37%", "2 µs <0.1%")
        self.browser.click("#kernels th.time button")
        self.browser.click("#kernels th.time button")
        self.shows(
            "#kernels .name b", "transpose_naive", "transpose_tiled<1>", "transpose_tiled<0>"
        )

    def test_stalls_and_traffic_are_those_of_the_statistics(self):
        self.naive["stalls"] = dict.fromkeys(self.naive["stalls"], 0) | {
            "barrier": 100,
            "long_scoreboard": 300,
        }
        self.stats["launches"] = [self.naive]
        self.show(self.stats)
        self.shows("#stalls .shares", "Global memory 75% Barrier 25%")
        # 320 by 448 words come from DRAM, and each is stored in a sector of its own.
        traffic = self.browser.texts("#memory .arrow")
        self.assertEqual(
            [traffic[at] for at in (1, 2, 5)], ["573 kB read", "4.59 MB written", "573 kB read"]
        )

    def test_a_kernel_at_both_peaks_is_at_the_ridge_of_the_roofline(self):
        gpu, seconds = self.stats["gpu"], self.naive["seconds"]
        self.naive["flops"]["fp32"] = round(gpu["peak_flops"]["fp32"] * seconds)
        self.naive["dram"] = {
            "read_bytes": round(gpu["peak_dram_bytes"] * seconds),
            "write_bytes": 0,
        }
        self.stats["launches"] = [self.naive]
        self.show(self.stats)
        # The data sheet's figures.
        self.shows("#roofline .roof text", "FP32 66.9 T/s", "DRAM 3.35 TB/s")
        [ridge] = self.browser.each("#roofline polyline", "[it.points[1].x, it.points[1].y]")
        [point] = self.browser.each(
            "#roofline circle", "it.getAttribute('transform').slice(10, -1)"
        )
        for actual, expected in zip(point.split(","), ridge):
            self.assertAlmostEqual(float(actual), expected, delta=0.01)

    def test_two_runs_stand_side_by_side(self):
        other = copy.deepcopy(self.stats)
        for launch, seconds in zip(self.stats["launches"], [9e-6, 4e-6, 3e-6]):
            launch["seconds"] = seconds
        for launch, seconds in zip(other["launches"], [3e-6, 6e-6]):
            launch["seconds"] = seconds
        del other["launches"][2]
        self.show(self.stats, other)
        self.shows("h1", "Aa.json", "Bb.json")
        self.shows("#kernels td:nth-child(3)", "3 µs 33%", "6 µs 67%", "–")
        self.shows("#kernels td:nth-child(4)", "3.00× faster", "1.50× slower", "")
        self.shows("#subject .name b", "transpose_naive", "transpose_naive")
        self.assertEqual(len(self.browser.texts("#lines table")), 2)
        self.browser.click("#kernels tbody tr:last-child .name")
        self.shows("#subject .name b", "transpose_tiled<1>")

    def test_what_is_doubtful_is_marked(self):
        self.show(self.stats)
        self.shows(".caution")
        self.stats["gpu"]["is_validated"] = False
        self.stats["untimed_launches"] = 7
        self.naive |= {"source": "estimate", "seconds": 3e-6}
        self.tiled |= {"simulated_share": 0.5, "seconds": 2e-6}
        self.padded["seconds"] = 1e-6
        self.show(self.stats)
        self.shows(".marks .tag", "unvalidated", "estimate", "sampled", "partial")
        self.shows("#kernels td.time", "~3 µs 50%", "~2 µs 33%", "1 µs 17%")
        self.shows("#kernels .caution", "estimate", "sampled")
        self.assertEqual(self.facts()["Time"], "~3 µs")
        self.shows("#stalls")

    def test_text_stays_text(self):
        kernel = self.stats["kernels"][0]
        kernel["kernel"] = self.naive["kernel"] = self.naive["demangled"] = MARKUP
        self.naive["seconds"] = 1
        self.stats["gpu"] |= {"name": MARKUP, "description": MARKUP, "settings": [MARKUP]}
        kernel["sources"] = [
            source | {"file": MARKUP, "text": MARKUP} for source in kernel["sources"]
        ]
        kernel["lines"] = [line | {"text": MARKUP} for line in kernel["lines"]]
        self.show(self.stats)
        self.browser.click("#lines tr.uncoalesced")
        for selector in [
            "#subject .name",
            "#lines .file",
            ".finding code",
            ".source code",
            ".ptx code",
        ]:
            self.assertEqual(self.browser.texts(selector)[0], MARKUP, selector)
        self.assertEqual(self.browser.texts(".run .hint")[0].count(MARKUP), 3)
        self.assertEqual(
            self.browser.evaluate("[typeof x, document.images.length, document.scripts.length]"),
            ["undefined", 0, 2],
        )

    def test_ten_thousand_launches_make_a_small_page_in_which_each_can_be_found(self):
        self.stats["launches"] = [
            self.stats["launches"][number % 3]
            | {
                "launch": number,
                "kernel": f"k{number % 500}",
                "demangled": f"k{number % 500}",
                "cycles": 5000 + number,
                "start_seconds": number * 1e-5,
                "end_seconds": (number + 1) * 1e-5,
            }
            for number in range(10_000)
        ]
        self.show(self.stats, fragment="#kernel=499")
        self.assertEqual(self.browser.texts(".tile")[1:3], ["10,000 launches", "500 kernels"])
        self.assertLess(self.browser.evaluate("document.querySelectorAll('*').length"), 2000)

        self.browser.drag("canvas", 0.70, 0.72)
        self.browser.click("canvas")
        number = int(self.facts()["Launch"].removeprefix("number "))
        self.assertAlmostEqual(number, 7100, delta=15)
        self.assertEqual(self.facts()["Cycles"], f"{5000 + number:,}")
        self.shows("#subject .name", f"k{number % 500}")

    def test_the_timeline_has_a_bar_where_a_launch_ran(self):
        for launch, start in zip(self.stats["launches"], [0, 4, 8]):
            launch |= {"start_seconds": start * 1e-6, "end_seconds": (start + 2) * 1e-6}
        self.show(self.stats)
        alphas = "[1, 3, 5, 7, 9].map(at => it.getContext('2d').getImageData(it.width * (at + 0.3) / 10, 2, 1, 1).data[3])"
        self.assertEqual(self.browser.each("canvas", alphas), [[255, 0, 255, 0, 255]])

    def test_it_fits_a_phone_and_follows_the_dark_scheme(self):
        self.browser.prefer("dark")
        self.show(self.stats, self.stats, width=360)
        self.assertEqual(self.browser.evaluate("document.documentElement.scrollWidth"), 360)
        [colour] = self.browser.each("body", "getComputedStyle(it).backgroundColor.match(/\\d+/g)")
        self.assertLess(max(map(int, colour)), 64)

    def test_a_run_with_no_launches_says_so(self):
        self.warplift("run", "--report", "empty.html", "--", "true")
        self.browser.open(self.folder / "empty.html")
        self.shows("h2", "No launch was timed")
