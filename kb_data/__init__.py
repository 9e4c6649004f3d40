"""The data that ships with kbtools."""

from pathlib import Path

DIRECTORY = Path(__file__).parent
RELATIONS = DIRECTORY / "relations.toml"
ONTOLOGY_RELATIONS = DIRECTORY / "ontology_relations.toml"
MERGED_RELATIONS = DIRECTORY / "merged_relations.toml"
SEMANTIC_RANKER = DIRECTORY / "semantic_ranker.json"
MORPHOLOGY = DIRECTORY / "morphology.toml"
SEGMENTATION = DIRECTORY / "segmentation.toml"
FILTER_WORDS = DIRECTORY / "filter_words.toml"
SAMPLE_KB = DIRECTORY / "sample_kb.tsv"
SAMPLE_TEXT = DIRECTORY / "sample_text.txt"
SAMPLE_QUESTIONS = DIRECTORY / "sample_questions.jsonl"
DUALTKB = DIRECTORY / "dualtkb"
READING_EXAMPLES = DIRECTORY / "examples" / "reading.tsv"
WRITING_EXAMPLES = DIRECTORY / "examples" / "writing.tsv"
PLAIN_EXAMPLES = DIRECTORY / "examples" / "plain.tsv"
PASSAGE_EXAMPLES = DIRECTORY / "examples" / "passages.jsonl"
JUDGE = DIRECTORY / "judge"
