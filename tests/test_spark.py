"""The Spark function, on a local Spark with two worker processes."""

import gc
import os
import shutil
import sys
import uuid

import pytest
from helpers import ROOT

import zhner

pytest.importorskip("pyspark")

import pandas as pd  # noqa: E402
from pyspark.sql import SparkSession  # noqa: E402
from pyspark.sql.functions import pandas_udf  # noqa: E402

from zhner.spark import entities_udf  # noqa: E402

pytestmark = pytest.mark.slow

MODEL_DIRECTORY = ROOT / "tests" / "format1" / "bilstm_crf"
SENTENCE = "王小明毕业于清华大学。张三住在北京。"
TEXTS = [SENTENCE, None, "", "😀𠮷我住在北京", "今天天气不错，涨了50%", "第一行\n李娜去了广州\0", SENTENCE * 100, "nan"]
TEXTS += [None] * 8 + [""] * 8 + [SENTENCE[start:] for start in range(8)]  # Whole partitions with no text or entity.


@pytest.fixture(scope="module")
def spark():
    settings = {
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.sql.execution.arrow.maxRecordsPerBatch": "3",
        "spark.sql.ansi.enabled": "true",
        "spark.sql.ansi.enforceReservedKeywords": "true",  # `end` is one.
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
            yield session


@pytest.fixture(scope="module")
def frame(spark):
    return spark.createDataFrame(spark.sparkContext.parallelize(list(enumerate(TEXTS)), 4), "id int, text string")


@pytest.mark.parametrize(
    "options", [{}, {"scores": True, "min_score": 0.5, "dictionary": {"不错": "TOPIC"}, "patterns": "common"}]
)
def test_the_column_equals_the_output_of_the_tagger(spark, frame, tmp_path, options):
    model_path = shutil.copy(MODEL_DIRECTORY / "model.safetensors", tmp_path)
    entities = entities_udf(spark, model_path, **options)
    os.remove(model_path)  # Workers need no file.
    rows = [row.asDict(recursive=True) for row in frame.withColumn("entities", entities("text")).collect()]
    tagger = zhner.load(MODEL_DIRECTORY, **options)
    assert rows == [
        {"id": index, "text": text, "entities": None if text is None else tagger.tag(text)}
        for index, text in enumerate(TEXTS)
    ]
    assert rows[0]["entities"]
    assert ("50%" in [entity["word"] for entity in rows[4]["entities"]]) == ("patterns" in options)


def test_each_of_two_workers_loads_the_model_once_and_uses_one_thread(spark, frame):
    @pandas_udf("string")
    def describe_taggers(column):
        taggers = [item for item in gc.get_objects() if type(item) is zhner.Tagger and "ONCE" in item.types]
        instance_id = vars(taggers[0]).setdefault("instance_id", uuid.uuid4().hex)
        return pd.Series([f"{os.getpid()} {len(taggers)} {taggers[0].threads} {instance_id}"] * len(column))

    entities = entities_udf(spark, MODEL_DIRECTORY, dictionary={"天气": "ONCE"})
    descriptions = {row[0] for row in frame.select(describe_taggers(entities("text"))).collect()}
    process_ids, tagger_counts, thread_counts, _ = zip(*map(str.split, descriptions), strict=True)
    assert len(set(process_ids)) == len(descriptions) == 2
    assert set(tagger_counts) == set(thread_counts) == {"1"}


def test_the_function_works_in_sql(spark):
    spark.udf.register("entities", entities_udf(spark, MODEL_DIRECTORY))
    rows = spark.sql("SELECT inline(entities(:text))", {"text": SENTENCE}).collect()
    assert [row.asDict() for row in rows] == zhner.load(MODEL_DIRECTORY).tag(SENTENCE) != []


def test_a_missing_model_fails_on_the_driver(spark, tmp_path):
    with pytest.raises(zhner.ZhnerError, match="no model at"):
        entities_udf(spark, tmp_path)
