import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from zhner.annotation.spans import Sentence, Span
from zhner.config.settings import Settings
from zhner.modeling.builder import build_untrained_model, prepare_examples
from zhner.segment import Text
from zhner.text import characters
from zhner.text.normalization import Normalizer, build_unseen_normalizer, fit_full_normalizer

FULL = fit_full_normalizer([])


def normalize(text, normalizer=FULL):
    return normalizer.normalize([text]).list_sentences()[0]


def label(text, *mentions):
    return Sentence(text, [Span(text.index(word), text.index(word) + len(word), "X") for word in mentions])


def list_mentions(sentences):
    return [sentence.text[start:end] for sentence in sentences for start, end, _ in sentence.spans]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("陳國華在臺灣與廈門，這裡、爲、啟、説、広島", "陈国华在台湾与厦门，这里、为、启、说、广岛"),
        ("乾隆的著作：哪吒吃了台群峰", "乾隆的著作：哪吒吃了台群峰"),
        ("ＩＢＭ３０１％𝐀(北京),对!", "IBM301%A（北京），对！"),
        ("⾼⽟⽥会⻅⼈⺠⻢⼾⿈⾭\uf90a", "高玉田会见人民马户黄青金"),
        ("甲•乙‧丙・丁･戊．己3．5", "甲·乙·丙·丁·戊·己3.5"),
        ('「甲」说"乙"有5"', '“甲”说“乙”有5"'),
        ("\ufeff周\u200b建\u00ad平\u2060\0\u200d", "周建平"),
        ("张三🇨🇳👍🏽❤️👨\u200d👩\u200d👧来了", "张三来了"),
        ("<b>李明</b>在<a href='x'>**杭州**</a>&amp;`码`<!-- 注 -->", "李明在杭州&码"),
        ("<td>张三</td><td>北京</td>", "张三，北京"),
        ("<IBM>与3<5或a<b and c>d&x;", "<IBM>与3<5或a<b-and-c>d&x；"),
        ("周 建 平 在 I B M 的 N e w   Y o r k", "周建平在IBM的New-York"),
        ("　　他在 北京 的 IBM 公司&nbsp;工作。 ", "他在北京的IBM公司工作。"),
        ("张　三", "张三"),
        ("华为 苹果手机 黑色", "华为，苹果手机，黑色"),
        ("周建平\t上海    复旦大学。", "周建平，上海，复旦大学。"),
        ("张三\r\n李四\n王五", "张三、李四、王五"),
        ("中国工商银行北京分行\n上海浦东发展银行\n复旦大学", "中国工商银行北京分行，上海浦东发展银行，复旦大学"),
        ("货款请汇到中国工商银\r\n行北京分行，联系人是周建\n平。", "货款请汇到中国工商银行北京分行，联系人是周建平。"),
        ("北京大学招生办公室\n\n李明说，今年计划不变。", "北京大学招生办公室，李明说，今年计划不变。"),
        ("北京大学招生办公室\n" + "李明说，今年计划不变。" * 3, "北京大学招生办公室，" + "李明说，今年计划不变。" * 3),
        ("名单如下：\n张三", "名单如下：张三"),
        ("他说，他住在New\nYork已有十年了。", "他说，他住在New-York已有十年了。"),
        (" \t\n😀", ""),
    ],
)
def test_normalized_text(text, expected):
    assert normalize(text) == expected


def test_canonical_forms_are_fixed_points_and_leave_simplified_text_alone():
    forms = characters.build_canonical_forms()
    assert len(forms) > 5000 and not forms.keys() & set(forms.values())
    changed = {char for char in forms if "一" <= char <= "鿿" and char.encode("gb2312", "ignore")}
    assert {"後", "於"} <= changed and len(changed) < 20


ALPHABET = [
    *'张三國aB1.，。\t\r\n\u200b\u0301😀\0\ud800"．',
    " ",
    " ",
    "<b>",
    "<p>",
    "&lt;",
    "http://a.b",
    "a@b.cn",
    "**",
]


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(st.lists(st.lists(st.sampled_from(ALPHABET), max_size=30).map("".join), min_size=1, max_size=4))
def test_a_sentence_does_not_depend_on_its_batch_and_its_offsets_are_ordered(texts):
    normalized, first = FULL.normalize(texts), 0
    for text, result in zip(texts, normalized.list_sentences(), strict=True):
        assert result == normalize(text)
        offsets = normalized.offsets[first : first + len(result)].ravel().tolist()
        assert offsets == sorted(offsets) and all(0 <= offset <= len(text) for offset in offsets)
        first += len(result) + 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("他在 北 京 大 學 。", ["北 京 大 學/ORG"]),
        ("他 在 北京 大学 读书 。", ["北京 大学/ORG"]),
        ("<em>北京</em>大学\u200b的 张三 说。", ["北京</em>大学/ORG", "张三/PER"]),
        ("张三\U000e0100和Jose\u0301来了", ["张三\U000e0100/PER", "Jose\u0301/PER"]),
        ("张三👍🏽来", ["张三/PER"]),
        ("北京\t大学，北京\n大学", []),
        ("北京 大学", []),
        ("见http://a.cn/Jose或www.Jose.cn，Jose@a.cn，<a title='张三'>", []),
        ("AT&amp;T和New York。", ["AT&amp;T/ORG", "New York/LOC"]),
        ("Big Apple", ["Big/LOC"]),
    ],
)
def test_entities_are_slices_of_the_callers_text_that_respect_its_layout(find_words, text, expected):
    names = {"北京大学": "ORG", "张三": "PER", "Jose": "PER", "AT&T": "ORG", "New-York": "LOC", "Big-": "LOC"}
    assert find_words(text, names) == expected


def test_an_emoji_ends_a_name_that_the_model_would_extend(find_words):
    assert find_words("张三来了", {"张三来": "PER"}, margin=2) == ["张三来/PER"]
    assert "张三😀来/PER" not in find_words("张三😀来了", {"张三来": "PER"}, margin=2)


def test_a_long_messy_text_is_normalized_before_it_is_split(build_tagger):
    rng = random.Random(0)
    text = " ".join("".join("的" * rng.randrange(1, 90) + "北京大學" for _ in range(300)))
    entities = build_tagger({"北京大学": "ORG"}).tag_batch(["北京大学", text])[1]
    assert [text[entity["start"] : entity["end"]] for entity in entities] == ["北 京 大 學"] * 300


def test_rules_that_the_training_entities_break_are_disabled(find_words):
    sentences = [label("CO<sub>2</sub>潴留", "CO<sub>2</sub>"), label("写给a@b.cn", "a@b.cn"), label("小☆店", "小☆店")]
    normalizer = fit_full_normalizer([*sentences, label("甲路\t一号", "甲路\t一号")])
    assert normalizer.disabled_rules == {"tag:sub", "email", "boundary"}
    assert normalize("<b>O<sub>2</sub></b>☆★", normalizer) == "O<sub>2</sub>☆"
    names = {"a@b.cn": "PER", "甲路，一号": "LOC"}
    assert find_words("给a@b.cn寄到甲路\t一号", names, normalizer=normalizer) == ["a@b.cn/PER", "甲路\t一号/LOC"]
    assert fit_full_normalizer([label("北京")], parent=normalizer) == normalizer


def test_spaces_are_kept_when_the_training_text_has_them_between_chinese_words():
    titles = fit_full_normalizer([label("华为 手机 黑色", "华为")] * 3)
    assert normalize("小米  耳机， 白 色 款", titles) == "小米 耳机， 白色款"
    assert normalize("在 New York 住。", fit_full_normalizer([label("在New York", "New York")])) == "在New York住。"


def test_unseen_keeps_known_characters_and_maps_the_others_to_known_forms():
    simplified = build_unseen_normalizer(set("国发，１ 😀愛"))
    assert normalize("國發,1愛 😀😁\u200b", simplified) == "国发，１愛 😀"
    assert normalize("爱", simplified) == "爱"
    assert normalize("国发国", build_unseen_normalizer(set("國發髮"))) == "國發國"
    assert normalize("<b>a</b>", build_unseen_normalizer(set("<>"))) == "<b>a</b>"


def test_full_trains_on_normalized_text_lexicon_and_vectors():
    sentences = [label("張 三 在 ＩＢＭ😀工作。", "張 三 ", "ＩＢＭ"), label("\u200b😀")]
    model, examples = build_untrained_model(
        Settings(lexicon="x"), sentences, ["龍"], {"臺北": "A", "台北": "B", "😀": "C"}
    )
    assert [example.text for example in examples] == ["张三在IBM工作。"] and list_mentions(examples) == ["张三", "IBM"]
    assert prepare_examples(model, sentences) == examples
    assert model.encoder.vocabularies["lexicon"]["terms"] == {"台北": "B"}
    raw_ids, normalized_ids = (model.encoder.encode(Text([text]))[0].tolist() for text in ("張Ｉ龙", "张i龙"))
    assert raw_ids == normalized_ids and 0 not in raw_ids


@pytest.mark.parametrize("mode", ["unseen", "none"])
def test_other_modes_train_on_raw_text(mode):
    sentences = [label("張 三在Ｉ😀", "張 三")]
    model, examples = build_untrained_model(Settings(normalization=mode, lexicon="x"), sentences, ["龍"], {"臺北": "A"})
    assert examples == sentences == prepare_examples(model, sentences)
    assert model.encoder.vocabularies["char"] == {"chars": " 三在張ｉ😀龍", "aliases": {"Ｉ": "ｉ"}}
    assert model.encoder.vocabularies["lexicon"]["terms"] == {"臺北": "A"}
    assert normalize("张臺", model.normalizer) == ("張臺" if mode == "unseen" else "张臺")
    assert (model.normalizer == Normalizer()) == (mode == "none")
