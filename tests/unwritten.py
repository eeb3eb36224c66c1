"""Run a study and write no folder."""

from pdbench.record.manifest import Invocation
from pdbench.study import runner
from pdbench.study.fitting import Study


def study(config, loans=None, fresh=False):
    return runner.run(Study(config, Invocation(command="run", fresh=fresh), loans))
