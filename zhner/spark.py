"""Tagging a Spark column: `frame.withColumn("entities", entities_udf(spark, "ckpt")("text"))`."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import pandas as pd
from pyspark.sql import Column, SparkSession
from pyspark.sql.functions import pandas_udf
from pyspark.sql.types import ArrayType, DoubleType, IntegerType, StringType, StructType

from zhner.inference.tagger import load


def entities_udf(
    spark: SparkSession, path: str | os.PathLike[str] = "ckpt", **options: Any
) -> Callable[[Column | str], Column]:
    """A function from a column of texts to a column of their entities. A null text gives null.

    `path` and `options` are the arguments of `zhner.load`, and only the driver reads the files. The tagger is
    broadcast, so each worker process loads it once. `threads` defaults to 1: Spark starts a process for each core.
    """
    tagger = load(path, **{"threads": 1, **options})
    broadcast = spark.sparkContext.broadcast(tagger)

    def entities(texts: pd.Series) -> pd.Series:  # Spark names the result's column after this function.
        entity_lists = broadcast.value.tag_many(texts.dropna().tolist())
        return pd.Series([next(entity_lists) if has_text else None for has_text in texts.notna()], dtype=object)

    return pandas_udf(entities, ArrayType(_build_entity_type(tagger.scores)))


def _build_entity_type(has_score: bool) -> StructType:
    """Not a DDL string, which fails to parse where `end` is a reserved word."""
    struct = StructType().add("word", StringType()).add("start", IntegerType()).add("end", IntegerType())
    struct.add("type", StringType())
    return struct.add("score", DoubleType()) if has_score else struct
