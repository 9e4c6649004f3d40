import kbtools
from kbtools.cli import options
from kbtools.cli.printing import print_metrics


def stats(
    kb: options.KB,
    as_json: options.Json = False,
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Count a KB's facts, nodes and relations."""
    loaded = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    print_metrics(loaded.stats(), as_json)
