"""Edit the source of a correct function, and judge the result as the command would."""

import inspect
import json
import linecache

from checks.returns import judge
from checks.returns.probe import record
from tests.returns import styles

KIND_OF = {"gae": "gae", "lambda": "lambda-return", "n": "n-step-return", "v": "v-trace"}
STYLES = [name for name in vars(styles) if name.split("_")[0] in KIND_OF]


def judged(function, kind, **options):
    return judge(json.loads(json.dumps(record(function, kind, options), allow_nan=False)), kind)


def kind_of(style):
    return KIND_OF[style.split("_")[0]]


def source_of(style):
    return inspect.getsource(getattr(styles, style))


def defined(style, source):
    file = f"<{style} {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    scope = dict(vars(styles))
    exec(compile(source, file, "exec"), scope)
    return scope[style]


def edited(style, *edits, **options):
    """The judgement of a style, with each `old => new` applied to its source."""
    source = source_of(style)
    for edit in edits:
        old, new = edit.split(" => ")
        assert old in source, old
        source = source.replace(old, new)
    return judged(defined(style, source), kind_of(style), **options)


def names(judgement, *kinds):
    return {found.name for found in judgement.findings if found.kind in kinds}
