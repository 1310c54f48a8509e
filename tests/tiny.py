"""Small random models, and the slow, obvious definition of the score."""

import json
import string

import tokenizers
import torch
import transformers

WORDS = "the a cat dog sat on mat ran play ##ing ##s ##ed un ##happy there their book desk is".split()
HAN = "今天气很好我们去公园散步他说学生图书馆里复习功课的在再，。"
VOCABULARY = [
    *["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"],
    *dict.fromkeys([*WORDS, *HAN, *string.ascii_lowercase, *string.digits, *string.punctuation]),
    *(f"##{letter}" for letter in string.ascii_lowercase if letter != "s"),
]
SHAPE = {"hidden_size": 32, "num_attention_heads": 4, "num_hidden_layers": 3, "intermediate_size": 64}
LONGEST = 48


def wordpiece():
    return transformers.BertTokenizer(vocab={token: i for i, token in enumerate(VOCABULARY)}, do_lower_case=False)


def byte_level(kind, control):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(
        ["the cat sat on the mat playing"] * 4, 280, special_tokens=control, show_progress=False
    )
    model = json.loads(trained.to_str())["model"]
    return kind(vocab=model["vocab"], merges=[tuple(pair) for pair in model["merges"]])


def save(folder, model_class, config, tokenizer):
    torch.manual_seed(0)
    model = model_class(config)
    with torch.no_grad():
        # Fresh models have zero biases and near-uniform attention, which would hide mistakes.
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def bert(folder, **changes):
    config = transformers.BertConfig(vocab_size=len(VOCABULARY), max_position_embeddings=LONGEST, **SHAPE | changes)
    return save(folder, transformers.BertForMaskedLM, config, wordpiece())


def roberta(folder):
    tokenizer = byte_level(transformers.RobertaTokenizer, ["<s>", "<pad>", "</s>", "<unk>", "<mask>"])
    config = transformers.RobertaConfig(vocab_size=len(tokenizer), max_position_embeddings=LONGEST + 2, **SHAPE)
    return save(folder, transformers.RobertaForMaskedLM, config, tokenizer)


def distilbert(folder):
    config = transformers.DistilBertConfig(
        vocab_size=len(VOCABULARY),
        max_position_embeddings=LONGEST,
        dim=32,
        n_heads=4,
        n_layers=2,
        hidden_dim=64,
    )
    return save(folder, transformers.DistilBertForMaskedLM, config, wordpiece())


@torch.no_grad()
def plain_loop(model, tokenizer, text, context=""):
    """One stock forward pass for each token, with that token masked."""
    lead = tokenizer(context, add_special_tokens=False).input_ids
    ids = tokenizer(text).input_ids
    ids[1:1] = lead
    logprobs = []
    for position in range(1 + len(lead), len(ids) - 1):
        masked = [*ids[:position], tokenizer.mask_token_id, *ids[position + 1 :]]
        logits = model(torch.tensor([masked])).logits[0, position]
        logprobs.append(logits.log_softmax(-1)[ids[position]].item())
    return logprobs


def stock(folder, auto_class=transformers.AutoModelForMaskedLM):
    return auto_class.from_pretrained(folder).eval(), transformers.AutoTokenizer.from_pretrained(folder)


def logprobs(score):
    return [token.logprob for token in score.tokens]


def gpt2(folder):
    tokenizer = byte_level(transformers.GPT2Tokenizer, ["<|endoftext|>"])
    shape = {"n_embd": 32, "n_head": 4, "n_layer": 2, "n_positions": LONGEST, "bos_token_id": 0, "eos_token_id": 0}
    return save(
        folder, transformers.GPT2LMHeadModel, transformers.GPT2Config(vocab_size=len(tokenizer), **shape), tokenizer
    )


def gemma2(folder):
    """Its logits are capped after the head, so the head cannot be run apart."""
    tokenizer = byte_level(transformers.GPT2Tokenizer, ["<|endoftext|>"])
    shape = SHAPE | {"num_key_value_heads": 2, "head_dim": 8, "final_logit_softcapping": 2.0, "bos_token_id": 0}
    config = transformers.Gemma2Config(vocab_size=len(tokenizer), max_position_embeddings=LONGEST, **shape)
    return save(folder, transformers.Gemma2ForCausalLM, config, tokenizer)
