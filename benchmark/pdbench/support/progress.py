"""Progress bars on standard error. They show only on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn


@contextmanager
def progress(label: str, steps: int | None = None) -> Iterator[Callable[[], None]]:
    """Show a bar while the block runs, and yield the function that moves it one step."""
    console = Console(stderr=True)
    count = [MofNCompleteColumn()] if steps else []
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), *count, TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=steps)
        yield lambda: bar.advance(task)
