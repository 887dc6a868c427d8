"""Tiny random models of each family, saved as transformers saves the real ones."""

import string

import torch
import transformers
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WORDS = (
    "the a is it my i was to and not refund money back parcel late broken card lost stolen bill "
    "twice please help urgent yes no which what how team billing shipping other low high of state "
    "question option decision answer good bad"
)
CONTROLS = ["[PAD]", "[CLS]", "[SEP]", "[UNK]"]


def tokenizer(template):
    """A unigram model that, like DeBERTa's, lists its control tokens as ordinary pieces."""
    pieces = [(token, 0.0) for token in CONTROLS] + [(f"▁{word}", -1.0) for word in WORDS.split()]
    pieces += [(char, -5.0) for char in "▁\n" + string.printable[:94]]
    made = Tokenizer(models.Unigram(pieces, unk_id=3))
    made.normalizer = normalizers.NFKC()
    made.pre_tokenizer = pre_tokenizers.Metaspace()
    made.add_special_tokens(CONTROLS)
    made.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[("[CLS]", 1), ("[SEP]", 2)]
    )
    return made


SHAPE = {
    "vocab_size": 160,
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "initializer_range": 0.2,
}
CAUSAL = SHAPE | {
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
FAMILIES = {
    "deberta": (
        "DebertaV2ForSequenceClassification",
        SHAPE
        | {
            "max_position_embeddings": 96,
            "position_buckets": 16,
            "relative_attention": True,
            "share_att_key": True,
            "position_biased_input": False,
            "norm_rel_ebd": "layer_norm",
            "pos_att_type": ["p2c", "c2p"],
            "pooler_hidden_size": 32,
            "id2label": {0: "entailment", 1: "not_entailment"},
        },
    ),
    "bert": ("BertModel", SHAPE | {"max_position_embeddings": 96}),
    "mpnet": ("MPNetModel", SHAPE | {"max_position_embeddings": 96, "pad_token_id": 0}),
    "llama": ("LlamaForCausalLM", CAUSAL),
    "qwen2": ("Qwen2ForCausalLM", CAUSAL),
    "qwen3": ("Qwen3ForCausalLM", CAUSAL | {"head_dim": 8}),
    "smollm3": ("SmolLM3ForCausalLM", CAUSAL | {"no_rope_layer_interval": 2}),
    "lfm2": (
        "Lfm2ForCausalLM",
        CAUSAL | {"layer_types": ["conv", "full_attention", "conv"], "block_multiple_of": 8},
    ),
    "qwen3_5": (
        "Qwen3_5ForCausalLM",
        CAUSAL
        | {
            "layer_types": ["linear_attention", "full_attention", "linear_attention"],
            "head_dim": 32,
            "linear_key_head_dim": 8,
            "linear_value_head_dim": 8,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
        },
    ),
    # A sliding window, which the tree does not share.
    "mistral": ("MistralForCausalLM", CAUSAL | {"sliding_window": 8}),
}


def save(family, folder):
    name, fields = FAMILIES[family]
    kind = getattr(transformers, name)
    torch.manual_seed(0)
    model = kind(kind.config_class(**fields))
    for path, parameter in model.named_parameters():
        if path.endswith("A_log"):  # At its usual start the recurrence forgets too fast to test.
            parameter.data.fill_(-3.0)
    transformers.utils.logging.disable_progress_bar()
    model.save_pretrained(folder)
    template = "[CLS] $A" if name.endswith("CausalLM") else "[CLS] $A [SEP]"
    tokenizer(template).save(str(folder / "tokenizer.json"))
    return folder
