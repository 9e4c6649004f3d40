"""A GPU's time is that of dispatching operations and of waiting for results. Both are counted here on the CPU."""

from contextlib import contextmanager
from dataclasses import dataclass, field

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

import kb_data
import kbtools
from kbtools.dualtkb.beam_search import beam_search
from kbtools.dualtkb.network import Architecture, Seq2Seq
from kbtools.dualtkb.sequence_decoder import SequenceDecoder
from kbtools.dualtkb.sources import Source
from kbtools.dualtkb.tokens import Language
from kbtools.dualtkb.training.trainer import Trainer
from kbtools.nn import device as device_module

# Of the same step with a pass for each loss term, by path decoder and whether it computes in bf16.
UNSHARED_OPERATION_COUNTS = {
    ("sequence", False): 18_378,
    ("sequence", True): 20_070,
    ("set", False): 17_900,
    ("set", True): 19_396,
}
SYNCHRONIZING_TAGS = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
INDEXING_OPERATIONS = {torch.ops.aten.index, torch.ops.aten.index_put_, torch.ops.aten.index_put}
SOURCES = [Source.from_tokens(text.split()) for text in ("bees make honey in a hive", "cats purr", "a b c d e f g h")]


@dataclass
class Counts:
    operation_count: int = 0
    synchronizations: list = field(default_factory=list)


@contextmanager
def count_operations():
    counts = Counts()

    class OperationCounter(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            counts.operation_count += 1
            if function.overloadpacket in INDEXING_OPERATIONS:
                is_synchronizing = any(index is not None and index.dtype == torch.bool for index in args[1])
            else:
                is_synchronizing = SYNCHRONIZING_TAGS.intersection(function.tags)
            if is_synchronizing:
                counts.synchronizations.append(function)
            return function(*args, **(kwargs or {}))

    class TransferCounter(TorchFunctionMode):
        """On the CPU a transfer dispatches no operation. One to a GPU also waits, unless it is non-blocking."""

        def __torch_function__(self, function, types, args=(), kwargs=None):
            kwargs = kwargs or {}
            has_device = any(isinstance(value, torch.device) for value in (*args, *kwargs.values()))
            is_index_copy = function is torch.Tensor.to and not args[0].is_floating_point()
            is_upload = (function is torch.tensor or is_index_copy) and has_device and not kwargs.get("non_blocking")
            if is_upload or function in (torch.Tensor.cpu, torch.Tensor.tolist, torch.Tensor.new_tensor):
                counts.synchronizations.append(function)
            return function(*args, **kwargs)

    with TransferCounter(), OperationCounter():
        yield counts


class StepCounted(Exception):
    pass


@pytest.mark.parametrize(("paths", "uses_bf16"), UNSHARED_OPERATION_COUNTS)
def test_training_step_has_few_operations_and_synchronizations(write_file, monkeypatch, paths, uses_bf16):
    train_step = Trainer.train_step

    def count_second_step(trainer, batch, batch_index, lr_factor):
        """The first step also creates the optimizer's state."""
        monkeypatch.setattr(device_module, "has_bf16", lambda device: uses_bf16 and batch_index > 0)
        with count_operations() as counts:
            losses = train_step(trainer, batch, batch_index, lr_factor)
        if batch_index:
            raise StepCounted(counts, losses)
        return losses

    monkeypatch.setattr(Trainer, "train_step", count_second_step)
    pairs = write_file("pairs.tsv", "".join(kb_data.PLAIN_EXAMPLES.read_text().splitlines(keepends=True)[:3]))
    with pytest.raises(StepCounted) as counted:
        kbtools.train("model", pairs=pairs, model={"paths": paths}, device="cpu")
    counts, losses = counted.value.args
    assert len(losses) == 6
    assert counts.operation_count <= UNSHARED_OPERATION_COUNTS[paths, uses_bf16] / 3
    assert len(counts.synchronizations) <= 10


@pytest.fixture(scope="module", params=["transformer", "gru"])
def network(request):
    torch.manual_seed(0)
    return Seq2Seq(Architecture("transformer", request.param, width=32), ["IsA"], ["bees", "make", "a"]).eval()


@pytest.fixture
def step_inputs(monkeypatch):
    """The shape and address of each cached tensor, at each decoding step."""
    records = []
    forward = SequenceDecoder.forward

    def record_step(decoder, previous, steps, memory, entry_embeddings, caches):
        records.append(tuple((tensor.shape, tensor.data_ptr()) for cache in caches for tensor in cache))
        return forward(decoder, previous, steps, memory, entry_embeddings, caches)

    monkeypatch.setattr(SequenceDecoder, "forward", record_step)
    return records


@pytest.mark.parametrize("fixed_shapes", [False, True])
@pytest.mark.parametrize("max_length_ratio", [1, 3])
def test_greedy_search_synchronizes_once_in_four_steps(network, step_inputs, fixed_shapes, max_length_ratio):
    with count_operations() as counts:
        beam_search(network, SOURCES[:2], Language.PATH, max_length_ratio=max_length_ratio, fixed_shapes=fixed_shapes)
    assert 1 <= len(counts.synchronizations) <= len(step_inputs) / 4


def test_fixed_shapes_use_one_preallocated_cache(network, step_inputs):
    beam_search(network, SOURCES, Language.PATH, allow_empty=False, fixed_shapes=True)
    assert len(step_inputs) > 4
    assert len(set(step_inputs)) == 1


@pytest.mark.parametrize("beam", [1, 3])
def test_results_do_not_depend_on_shapes_or_the_synchronization_interval(network, beam):
    def search(**options):
        results = beam_search(network, SOURCES, Language.PATH, beam, **options)
        return [hypothesis for hypotheses in results for hypothesis in hypotheses]

    for actual, expected in zip(search(fixed_shapes=True, max_sync_count=1), search(), strict=True):
        assert actual.tokens == expected.tokens
        assert actual.log_probs == pytest.approx(expected.log_probs, abs=1e-4)
