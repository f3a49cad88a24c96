"""The page that sums up a fleet."""

from pathlib import Path

from perception_io.batch.fleet import Outcome
from perception_io.errors import InputError
from perception_io.html.page import Link, Page
from perception_io.outputs import replacing

INDEX = "index.html"


def write_index(outcomes: list[Outcome], out: Path, title: str, linked_file: str = "") -> None:
    """List the recordings, failures first, each with a link to `linked_file` in its folder."""
    failed = [outcome for outcome in outcomes if outcome.error]
    done = [outcome for outcome in outcomes if not outcome.error]
    page = Page(title)
    reused = sum(outcome.is_reused for outcome in done)
    page.facts(
        {
            "Recordings": len(outcomes),
            "Processed": len(done) - reused,
            "Finished earlier": reused,
            "Failed": len(failed),
        }
    )
    if failed:
        page.section("Failed")
        page.table(["Reason"], ([outcome.error] for outcome in failed))
    if done:
        columns = list(dict.fromkeys(name for outcome in done for name in outcome.summary))
        lines = []
        for outcome in done:
            name = outcome.folder.relative_to(out.resolve())
            lines.append([Link(str(name), name / linked_file), *map(outcome.summary.get, columns)])
        page.section("Results")
        page.table(["Recording", *columns], lines)
    with replacing(out / INDEX) as temporary:
        page.write(temporary)


def raise_if_failed(outcomes: list[Outcome], out: Path) -> None:
    errors = [outcome.error for outcome in outcomes if outcome.error]
    if errors and len(outcomes) == 1:
        raise InputError(errors[0])
    if errors:
        raise InputError(f"{len(errors)} of {len(outcomes)} recordings failed; see {out / INDEX}")
