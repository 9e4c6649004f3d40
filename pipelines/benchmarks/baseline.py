"""t5-small, the baseline for the speed of translation."""

from collections.abc import Sequence
from itertools import batched

import torch
lazy import transformers

from kbtools.nn.batching import pad_token_ids
from kbtools.nn.deberta import DEBERTA
from kbtools.nn.pretrained import load_tokenizer

BASELINE_MODEL = "google-t5/t5-small"
OUTPUT_LENGTH = 16


class T5Baseline:
    """The output length is fixed, so the time does not depend on the weights, which are random if absent."""

    def __init__(self, device: torch.device, dtype: torch.dtype) -> None:
        self.device = device
        try:
            model = transformers.AutoModelForSeq2SeqLM.from_pretrained(BASELINE_MODEL)
            self.tokenizer = transformers.AutoTokenizer.from_pretrained(BASELINE_MODEL).backend_tokenizer
            self.description = "t5-small"
        except OSError:
            # The defaults of T5Config are t5-small's.
            config = transformers.T5Config.from_dict({"decoder_start_token_id": 0})
            model = transformers.T5ForConditionalGeneration(config)
            self.tokenizer = load_tokenizer(DEBERTA)
            self.description = "t5-small with random weights and DeBERTa's tokenizer"
        self.model = model.to(device, dtype).eval()

    def translate(self, sentences: Sequence[str], batch_size: int) -> list[str]:
        outputs: list[str] = []
        for batch in batched(sorted(sentences, key=len), batch_size, strict=False):
            token_ids = pad_token_ids([item.ids for item in self.tokenizer.encode_batch_fast(list(batch))], self.device)
            generated = self.model.generate(
                input_ids=token_ids.clamp(min=0) % self.model.config.vocab_size,
                attention_mask=token_ids >= 0,
                min_new_tokens=OUTPUT_LENGTH,
                max_new_tokens=OUTPUT_LENGTH,
            )
            outputs += self.tokenizer.decode_batch(generated.tolist())
        return outputs
