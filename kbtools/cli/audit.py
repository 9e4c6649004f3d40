from typing import Annotated

from typer import Option
lazy import pyarrow as pa

import kbtools
from kbtools.cli import options
from kbtools.cli.printing import check_output, print_status, write_results


def audit(
    kb: options.KB,
    output: options.Output = None,
    quick: Annotated[bool, Option("--quick", help="Run only the checks that need no model.")] = False,
    device: options.Device = "auto",
    encoding: options.Encoding = None,
    columns: options.Columns = None,
    language: options.Language = "en",
    schema: options.SchemaFile = None,
) -> None:
    """Find a KB's contradictions, cycles and duplicates."""
    check_output(output, kb, schema)
    loaded = kbtools.load(kb, encoding=encoding, columns=columns, language=language, schema=schema)
    findings = kbtools.audit(loaded, reworded=not quick, device=device)
    table = pa.Table.from_pandas(findings, preserve_index=False)
    write_results([table], output, ("head", "relation", "tail", "reason", "witness"))
    summary_lines = [f"{count:>7,}  {reason}" for reason, count in findings.reason.value_counts().items()]
    print_status("\n".join(summary_lines) or "Found no fault.")
