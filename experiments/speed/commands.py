"""Every command and Python entry, on each shape of book."""

import sys
from functools import cached_property

from bench import PDBENCH, header, row
from books import OBSERVED_UNTIL, SHAPES

TIMED_SHAPES = ["small", "large", "wide", "segments"]
CALL = """
import time, pandas, pdbench
loans = pandas.read_parquet({book!r}).eval("a = true_pd * 0.9").eval("b = true_pd ** 1.1")
start = time.perf_counter()
pdbench.{call}
print(time.perf_counter() - start)
"""
ENTRIES = {
    "init": lambda on: on.command("init", on.book, "--target", "defaulted", "--date", "date"),
    "check": lambda on: on.command("check", on.config),
    "check-csv": lambda on: on.command("check", on.bench.written(on.bench.study(on.shape, "csv"))),
    "run": lambda on: on.studied[1],
    "points": lambda on: on.study(champion=on.points_table, challengers=on.settings["challengers"][:1]),
    "lifetime": lambda on: on.study(**on.lifetime),
    "challenge": lambda on: on.study(challenge={"scenarios": {"worse": {"x1": "x1 * 1.2"}}}),
    "score": lambda on: on.score(),
    "reasons": lambda on: on.score("--reasons", 4),
    "export": lambda on: on.exported[1],
    "monitor": lambda on: on.monitored[1],
    "html": lambda on: on.report("html"),
    "word": lambda on: on.report("word"),
    "excel": lambda on: on.report("excel"),
    "ecb": lambda on: on.report("ecb"),
    "review": lambda on: on.command("review", on.run, "--out", on.new("review.yaml")),
    "history": lambda on: on.command("history", on.run, on.monitored[0], "--out", on.new("history.html")),
    "diff": lambda on: on.command("diff", on.run, on.monitored[0]),
    "publish": lambda on: on.command("publish", on.run),
    "verify": lambda on: on.command("verify", on.run),
    "pdbench.check": lambda on: on.call(f"check({str(on.config)!r}, loans)"),
    "pdbench.run": lambda on: on.call(f"run({str(on.config)!r}, loans)"),
    "pdbench.compare": lambda on: on.call(
        f"compare(loans, target='defaulted', champion='true_pd', challengers=['a', 'b'], segments={on.segments})"
    ),
    "pdbench.load": lambda on: on.call(f"load({str(on.run)!r})"),
    "pdbench.load_model": lambda on: on.call(f"load_model({str(on.run)!r}, 'xgb_isotonic').predict(loans)"),
}


def print_commands(bench, shapes, entries):
    subjects = [Subject(bench, shape) for shape in shapes]
    header("Seconds", *shapes)
    for name in entries:
        row(f"`{name}`", *(_cell(ENTRIES[name], each) for each in subjects))


def _cell(entry, subject):
    try:
        return f"{entry(subject):.1f}"
    except ChildProcessError as error:
        print(error, file=sys.stderr)
        return "failed"


class Subject:
    """One book, and what later commands need of earlier ones. The methods return seconds."""

    def __init__(self, bench, shape):
        self.bench, self.shape = bench, shape
        self.book = bench.book(shape)
        self.segments = list(SHAPES[shape].segments)
        self.settings = bench.study(shape)
        self.config = bench.written(self.settings)

    def command(self, *arguments):
        return self.bench.timed(*PDBENCH, *arguments).seconds

    def call(self, call):
        return self.bench.timed(sys.executable, "-c", CALL.format(book=str(self.book), call=call)).record

    def study(self, **changes):
        return self.command("run", self.bench.written(self.settings | changes))

    def score(self, *options):
        out = self.new("pds.parquet")
        return self.command("score", self.run, self.book, "--model", "xgb_isotonic", "--out", out, *options)

    def report(self, kind):
        return self.command("report", self.run, "--format", kind)

    def new(self, name):
        return self.bench.folder() / name

    def into_a_folder(self, *arguments):
        folder = self.new("out")
        return folder, self.command(*arguments, "--out", folder)

    @property
    def run(self):
        return self.studied[0]

    @cached_property
    def studied(self):
        return self.into_a_folder("run", self.config)

    @cached_property
    def monitored(self):
        return self.into_a_folder("monitor", self.run, self.book, "--observed-until", OBSERVED_UNTIL)

    @cached_property
    def exported(self):
        return self.into_a_folder("export", self.run, "--model", "scorecard", "--fold", "2020-01")

    @property
    def points_table(self):
        table = str(self.exported[0] / "points.csv")
        return {"name": "points", "type": "scorecard", "table": table, "points": 600, "odds": 50, "pdo": 20}

    @property
    def lifetime(self):
        data = {key: value for key, value in self.settings["data"].items() if key != "target"}
        lives = {"id": "id", "default_date": "default_date", "exit_date": "exit_date", "observed_until": OBSERVED_UNTIL}
        return {
            "data": data | lives,
            "lifetime": {"horizons": [12, 24, 36]},
            "champion": {"name": "scorecard", "type": "hazard", "learner": "woe_logistic"},
            "challengers": [{"name": "xgb", "type": "hazard", "learner": "xgboost"}],
        }
