import typer

from pipelines.benchmarks import all_commands, formats, gpu, models, paths, ranking

app = typer.Typer(no_args_is_help=True)
app.command("everything")(all_commands.benchmark_all_commands)
app.command("dump")(formats.benchmark_dump)
app.command("turtle")(formats.benchmark_turtle)
app.command("search")(paths.benchmark_search)
app.command("naturalness")(ranking.evaluate_naturalness)
app.command("questions")(ranking.evaluate_questions)
app.command("translation")(models.benchmark_translation)
app.command("filtering")(models.benchmark_filtering)
app.command("gpu")(gpu.benchmark_gpu)

if __name__ == "__main__":
    app()
