"""Training on a teacher's labels."""

import tracemalloc

import pytest
from helpers import ROOT, read_history
from models import build_random_model

import zhner
from zhner.annotation.spans import Sentence, Span
from zhner.formats import read_corpus
from zhner.training.job import Splits
from zhner.training.teacher import label_texts
from zhner.training.unlabelled import generate_teacher_texts, sample_unlabelled_texts

SPLITS = Splits(
    [Sentence("张三住在北京。", [Span(0, 2, "PER"), Span(4, 6, "LOC")])],
    [Sentence("李四去年搬到了上海ＡＢ区。", [Span(0, 2, "PER")])],
    [Sentence("你好。王五明天要去广州出差。", [Span(3, 5, "PER")])],
)
TOY_DEV = ROOT / "data" / "toy.dev"


def test_labelled_texts_are_removed_even_inside_a_paragraph_or_with_other_spacing():
    removed = ["张三住在北京。", "据说，李四去年 搬到了上海ab区!真的。", "王五明天要去广州出差", " ", "你好"]
    kept = ["你好，赵六。", "今天下雨。"]
    assert sorted(sample_unlabelled_texts([*removed, *kept, *kept], SPLITS, {})) == sorted(kept)


def test_a_large_pool_is_sampled_to_the_budget_in_bounded_memory_whatever_its_order():
    def sample(indexes):
        return sample_unlabelled_texts((f"第{index:06}个句子" for index in indexes), SPLITS, {"teacher_chars": 1000})

    tracemalloc.start()
    texts = sample(range(20_000))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(texts) == 100 and peak_bytes < 300_000 and texts == sample(reversed(range(20_000)))


def test_generated_text_fills_the_budget_and_reuses_the_teachers_mentions():
    labelled = [Sentence("他去过☆☆。", [Span(3, 5, "LOC")])]
    splits = SPLITS._replace(unlabelled=[labelled[0].text])
    texts = generate_teacher_texts(splits, labelled, {"teacher_chars": 500})
    assert 400 < sum(map(len, texts)) <= 494 and len(set(texts)) == len(texts)
    assert any("☆☆" in text and "去过" not in text for text in texts)


class CountingTagger:
    def __init__(self):
        self.tagger, self.texts = zhner.Tagger(build_random_model()), []

    def tag_many(self, texts):
        self.texts += texts
        return self.tagger.tag_many(texts)


def test_the_cache_serves_a_repeated_run_survives_truncation_and_belongs_to_one_teacher(tmp_path):
    texts, cache_path = (
        ["张三在北京", "李小明\n去上海\u2028工作", "中华人民共和国的首都是北京"],
        tmp_path / "labels.jsonl",
    )
    expected = label_texts(CountingTagger(), "a", texts, cache_path)
    assert any(sentence.spans for sentence in expected)
    for checksum, removed_bytes, expected_texts in (("a", 0, []), ("a", 1, texts[2:]), ("a", 0, []), ("b", 0, texts)):
        data = cache_path.read_bytes()
        cache_path.write_bytes(data[: len(data) - removed_bytes])
        teacher = CountingTagger()
        assert label_texts(teacher, checksum, texts, cache_path) == expected and teacher.texts == expected_texts


@pytest.mark.slow
def test_a_student_learns_from_unlabelled_text_and_resumes_from_the_cache(train, toy_model, small_corpus, tmp_path):
    (tmp_path / "few").write_text("\n\n".join(small_corpus.read_text("utf-8").split("\n\n")[:30]), "utf-8")
    texts = [sentence.text for sentence in read_corpus(ROOT / "data" / "toy.train").sentences]
    (tmp_path / "raw.txt").write_text("\n".join(texts), "utf-8")
    data = "--train_file=few", f"--dev_file={TOY_DEV}", "--max_epoch=6"
    train(*data, "--ckpt_path=alone")
    assert train(*data, f"--teacher={toy_model}", "--unlabelled_file=raw.txt").status == 0
    assert read_history(tmp_path / "ckpt")[-1]["dev_f1"] > max(75, read_history(tmp_path / "alone")[-1]["dev_f1"] + 20)
    resumed = train(*data, f"--teacher={toy_model}", "--unlabelled_file=raw.txt", "--max_epoch=7")
    assert "Resuming after epoch 6" in resumed.err and "Labelled" not in resumed.err
    refused = train(*data, "--teacher=alone", "--unlabelled_file=raw.txt")
    assert "teacher: was checksum" in refused.err and "Labelled" not in refused.err


def test_a_teacher_must_know_every_type(train, tmp_path):
    (tmp_path / "teacher").write_bytes(build_random_model(["PER"]).to_bytes())
    result = train("--teacher=teacher")
    assert result.status == 1 and "also has LOC, ORG" in result.err


def test_unlabelled_text_needs_a_teacher(train):
    assert "needs a teacher" in train(f"--unlabelled_file={TOY_DEV}").err
