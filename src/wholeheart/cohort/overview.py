"""Fill the overview's template."""

from pathlib import Path

from wholeheart.cohort.table import Row

_FOLDERS = (Path(__file__).parent, Path(__file__).parents[1] / "reporting" / "assets")


def render_overview(
    groups: dict[str, list[Row]], doubts: dict[str, list[str]], skipped: int
) -> str:
    """One page that runs no script and loads nothing, with a link to each case's report."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDERS), autoescape=True, undefined=jinja2.StrictUndefined
    )
    page = environment.get_template("overview.html.jinja")
    return page.render(groups=groups, doubts=doubts, skipped=skipped)
