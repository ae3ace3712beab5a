"""Small random models of any settings, made with no training, and batches for them."""

import dataclasses

import numpy as np

from zhner.annotation.schemes import TagSet
from zhner.config.settings import Settings
from zhner.modeling.bilstm.shapes import get_tensor_shapes
from zhner.modeling.modelfile import TrainedModel
from zhner.segment import Text
from zhner.text.chunking import ChunkingRules
from zhner.text.features import FEATURES, Encoder, VocabularySources

TEXTS = [
    "张三在北京大学读书",
    "京",
    "李小明和王芳2019年从上海搬到了深圳，在ABC公司工作。",
    "中华人民共和国的首都是北京",
    "你好",
    "他说：Hello 世界！😀",
]
LEXICON = {"北京": "place", "北京大学": "school", "李小明": "person"}
ALL_FEATURES = {f"{name}_dim": 2 + number for number, name in enumerate(FEATURES)} | {"lexicon": "terms.tsv"}
CLASSIC_FEATURES = {f"{name}_dim": 0 for name in FEATURES} | {"char_dim": 5, "seg_dim": 3}


def build_random_model(types=("PER", "LOC"), *, texts=TEXTS, scale=1.0, **settings):
    """A model whose every weight is random, biases and peepholes too. `scale` multiplies the logits.

    `settings` are the defaults, apart from narrow layers. The vocabularies are made from `texts`.
    """
    settings = Settings(**{"char_dim": 5, "lstm_dim": 6} | settings)
    encoder = Encoder.fit(
        settings, VocabularySources(list(texts) * 3, [], LEXICON), {}
    )  # Thrice, so that no bigram is rare.
    model = TrainedModel(settings, encoder, TagSet(types, settings.tag_schema), ChunkingRules(), {})
    rng, weights = np.random.default_rng(settings.seed), {}
    for name, shape in get_tensor_shapes(model).items():
        spread = 2 / shape[-2] ** 0.5 if name.endswith("kernel") else 0.3 if name.endswith("bias") else 0.7
        weights[name] = rng.normal(0, spread * (scale if name.startswith("logits") else 1), shape).astype(np.float32)
    return dataclasses.replace(model, weights=weights)


def build_padded_ids(model, texts):
    """Ids `[B, T, F]`, padded with zeros, and lengths `[B]`."""
    lengths = np.array([len(text) for text in texts], np.int32)
    ids = np.zeros((len(texts), lengths.max(initial=0), model.encoder.columns), np.int32)
    for row, text in zip(ids, texts, strict=True):
        row[: len(text)] = model.encoder.encode(Text([text])).T
    return ids, lengths
