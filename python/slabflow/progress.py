"""One line that shows how far a run has come, in a terminal or a notebook."""

import sys
import time

QUIET_SECONDS = 0.5
SECONDS_BETWEEN_LINES = 0.2
BAR_WIDTH = 30


class ProgressLine:
    def __init__(self, wanted: bool | None) -> None:
        """Unless `wanted` says, the line appears where someone can watch it."""
        self.wanted = wanted
        self.start = time.monotonic()
        self.next = QUIET_SECONDS
        self.width = 0

    def __enter__(self) -> "ProgressLine":
        return self

    def __exit__(self, *exception: object) -> None:
        if self.width:
            self.write("")

    def show(self, share: float, position: str) -> None:
        if self.wanted is None:
            self.wanted = "ipykernel" in sys.modules or sys.stderr.isatty()
        elapsed = time.monotonic() - self.start
        if not self.wanted or elapsed < self.next:
            return
        self.next = elapsed + SECONDS_BETWEEN_LINES
        left = f", about {elapsed * (1 - share) / share:.0f} s left" if share > 0 else ""
        bar = "#" * int(share * BAR_WIDTH)
        self.write(f"[{bar:<{BAR_WIDTH}}] {int(100 * share)}% done{left}" + (f"; {position}" if position else ""))

    def write(self, text: str) -> None:
        # Notebooks know the carriage return, but no code that erases a line.
        print(f"\r{text:<{self.width}}\r", end="", file=sys.stderr, flush=True)
        self.width = len(text)
