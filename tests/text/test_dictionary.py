import itertools
import random

import pytest

from zhner.segment import Text
from zhner.text.matching import TermMatcher
from zhner.text.normalization import Normalizer

NAMES = {"刘建华": "PER", "北京大学": "ORG", "中国人民银行": "ORG", "北京": "LOC", "日": "LOC", "青槐": "PER"}
TERMS = {"华为": "ORG", "北京": "LOC", "中国": "LOC", "AI": "TECH", "云听5G": "PROD", "5G": "TECH"}


def test_the_matcher_equals_a_naive_search():
    rng = random.Random(0)
    for term_count in (0, 1, 5, 3000):
        terms = ["".join(rng.choices("甲乙a𠮷", k=rng.randrange(9))) for _ in range(term_count)]
        text, joined = "".join(rng.choices("甲乙a𠮷\0", [5, 5, 5, 5, 1], k=400)), Text(terms)
        first_indexes = {term: index for index, term in reversed(list(enumerate(terms)))}
        expected = [
            [first_indexes[text[start : start + length]], start, start + length]
            for length in range(1, 9)
            for start in range(len(text) - length + 1)
            if text[start : start + length] in first_indexes
        ]
        assert TermMatcher(joined.codes, joined.lengths).find_matches(Text([text]).codes).tolist() == expected
    assert len(expected) > 1000


@pytest.mark.parametrize(
    ("text", "terms", "expected"),
    [
        ("刘建华为大家做了报告。", TERMS, ["刘建华/PER"]),
        ("他毕业于北京大学，在中国人民银行工作。", TERMS, ["北京大学/ORG", "中国人民银行/ORG"]),
        ("他在THAILAND坐AIRBUS，用了3.5G和15G。", TERMS, []),
        ("AI和ai芯片，5G。", TERMS, ["AI/TECH", "ai/TECH", "5G/TECH"]),
        ("开通云听5g、雲聽５Ｇ和云\u200b听 5G。", TERMS, ["云听5g/PROD", "雲聽５Ｇ/PROD", "云\u200b听 5G/PROD"]),
        ("发展中国家重视其中国际合作，也有中国特色。", TERMS, ["中国/LOC"]),
        ("见http://a.cn/AI/或ai@a.cn，华\t为", TERMS, []),
        ("他买了清岚片和饼干", {"清嵐片": "DRUG", "餅乾": "FOOD"}, ["清岚片/DRUG", "饼干/FOOD"]),
        ("北京的青槐医院", {"北京": "CITY", "青槐医院": "ORG"}, ["北京/CITY", "青槐医院/ORG"]),
        (
            "在日的会议中，缺钾和铷",
            {"中": "LOC", "日": "ORG", "钾": "DRUG", "铷": "LOC"},
            ["日/ORG", "钾/DRUG", "铷/LOC"],
        ),
        ("Apple卖apple和APPLE", {"Apple": "ORG", "apple": "FOOD"}, ["Apple/ORG", "apple/FOOD", "APPLE/ORG"]),
        ("买vita  plus和Cafe\u0301", {"Vita Plus": "A", "Café": "B"}, ["vita  plus/A", "Cafe\u0301/B"]),
        ("砚川 手机壳 黑色", {"砚川 手机壳": "A"}, ["砚川 手机壳/A"]),
        ("买砚川 手机壳，不买砚川，手机壳", {"砚川 手机壳": "A"}, ["砚川 手机壳/A"]),
        ("在北京吃北京烤鸭", {"北京烤鸭": "O", "烤鸭": "FOOD"}, ["北京/LOC"]),
        ("北京有北京大学", {"北京": "O"}, ["北京大学/ORG"]),
        ("北京", {"😀": "A"}, ["北京/LOC"]),
    ],
)
def test_terms_yield_to_longer_entities_and_to_words(find_words, text, terms, expected):
    assert find_words(text, NAMES, dictionary=terms) == expected


def test_an_everyday_word_needs_some_support_from_the_model(find_words):
    text, terms = "他在大众和用友工作", {"大众": "ORG", "用友": "ORG"}
    assert find_words(text, dictionary=terms, margin=6) == ["用友/ORG"]
    assert find_words(text, {"大众": "LOC"}, dictionary=terms) == ["大众/ORG", "用友/ORG"]
    assert find_words(text, dictionary={"大众": "BRAND"}, margin=6) == ["大众/BRAND"]


def test_forced_terms_win_everywhere_longest_first(build_tagger):
    terms = {"甲乙": "PER", "乙丙丁": "LOC", "丁戊": "ORG", "戊己": "ORG", "AI": "TECH", "华为": "ORG", "北京": "O"}
    tagger = build_tagger(NAMES, dictionary=terms, force_dictionary=True, scores=True)
    entities = tagger.tag("甲乙丙丁戊己在THAILAND见刘建华为北京")
    assert [(entity["word"], entity["score"]) for entity in entities] == [
        ("乙丙丁", 1),
        ("戊己", 1),
        ("AI", 1),
        ("华为", 1),
    ]
    assert tagger.types == ["PER", "LOC", "ORG", "TECH"]


def test_matching_folds_characters_for_a_model_that_reads_raw_text(find_words):
    assert find_words("买雲聽５ｇ", dictionary={"云听5G": "PROD"}, normalizer=Normalizer()) == ["雲聽５ｇ/PROD"]


@pytest.mark.parametrize("term", ["雅虎。中国", "雅虎!中国", "甲乙丙丁" * 45])
def test_no_term_is_split_with_a_long_line(build_tagger, term):
    gaps = random.Random(0).choices(range(1, 300), k=100)
    entities = build_tagger(dictionary={term: "X"}).tag("".join("的" * gap + term for gap in gaps))
    starts = [end - len(term) for end in itertools.accumulate(gap + len(term) for gap in gaps)]
    assert [(entity["start"], entity["word"]) for entity in entities] == [(start, term) for start in starts]
