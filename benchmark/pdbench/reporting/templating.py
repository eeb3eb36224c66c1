"""The templates of the HTML page and of Word's tables and contents. Whatever they are given is escaped."""

from functools import cache

import jinja2

from pdbench.reporting.document import FILLS


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pdbench.reporting"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.tests["a"] = lambda block, kind: type(block).__name__ == kind
    return environment.get_template(name, globals={"fills": FILLS, "zip": zip})
