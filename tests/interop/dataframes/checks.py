"""DataFrames with the columns and rows that Spark's rules give them. As a pipeline, it fails to load on a miss."""

import datetime as dt
import functools
import operator
from collections.abc import Iterator
from decimal import Decimal

import dlt
import pandas as pd
import pyarrow as pa
from pyspark.errors import AnalysisException
from pyspark.sql import Row, SparkSession, Window
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.functions import col, lit

spark = SparkSession.active()
misses = []


def gives(frame, schema, *rows, ordered=False):
    got = [tuple(row) for row in frame.collect()]
    same = got == list(rows) if ordered else sorted(got, key=repr) == sorted(rows, key=repr)
    columns = ", ".join(f"{name} {kind}" for name, kind in frame.dtypes)
    assert same and schema in (None, columns), f"got {columns}: {got}"


def refused(words, make):
    try:
        make().collect()
    except Exception as error:
        assert words in str(error), f"got {error}"
    else:
        raise AssertionError("it was not refused")


def check(function):
    try:
        function()
    except Exception as error:
        line = error.__traceback__.tb_next.tb_lineno
        misses.append(f"{function.__name__}, line {line}: {type(error).__name__}: {error}")


people = spark.createDataFrame([(1, "ann", 10), (2, "bo", None), (3, None, 10)], "id int, name string, team int")
teams = spark.createDataFrame([(10, "red"), (20, "blue")], "team int, name string")
one = spark.range(1)


@check
def literals():
    values = [True, -(2**31), 2**40, -1e-7, float("inf"), Decimal("-12345678901.50"), "it's \\ \0 %\\_", b"\0\xff"]
    values += [dt.date(1, 2, 3), dt.datetime(2025, 3, 1, 9, 30, 0, 5), [1, 2], None]
    gives(one.select([lit(value) for value in values]), None, tuple(values))
    gives(
        one.select(lit(Decimal("1.25")).alias("d"), lit(1.0).alias("f")),
        "d decimal(10,2), f double",
        (Decimal("1.25"), 1.0),
    )
    later = lit(dt.datetime(2025, 1, 2)) + lit(dt.timedelta(days=-1, seconds=90))
    gives(one.select(later), None, (dt.datetime(2025, 1, 1, 0, 1, 30),))


@check
def operators():
    n = col("id") + 5
    columns = [-n, n % 3, n**2, 1 - (n - 1), n.bitwiseAND(4), F.bitwise_not(n), n != 5, n.eqNullSafe(None), n.isin([])]
    gives(one.select(columns), None, (-5, 2, 25.0, -3, 4, -6, False, False, False))
    name = col("name")
    tests = [name.like("a%"), name.ilike("A%"), name.rlike("n$"), name.contains("n"), name.startswith("b")]
    gives(
        people.where("id = 1").select(*tests, name.endswith("n"), name.substr(1, 2)),
        None,
        (*[True] * 4, False, True, "an"),
    )
    gives(one.where(functools.reduce(operator.or_, [col("id") == n for n in range(-500, 1)])), None, (0,))
    gives(
        one.select(
            functools.reduce(lambda so_far, n: so_far.when(col("id") == n, n), range(300), F.when(lit(False), 9))
        ),
        None,
        (0,),
    )


@check
def names():
    gives(
        people.agg(F.sum("id"), F.countDistinct("team"), F.count("*")),
        "sum(id) bigint, count(DISTINCT team) bigint, count(1) bigint",
        (6, 1, 3),
    )
    gives(
        one.select(col("id") + 1, col("id").cast("int"), col("id").alias("x").cast("string")),
        "(id + 1) bigint, id int, x string",
        (1, 0, "0"),
    )
    nested = one.select(
        F.struct(col("id").alias("a"), "id").alias("s"), col("id").alias("two words"), col("id").alias("a.b")
    )
    gives(
        nested.select("s.a", nested.s.id, "two words", "`a.b`"),
        "a bigint, s.id bigint, two words bigint, a.b bigint",
        (0,) * 4,
    )
    gives(
        one.selectExpr("id AS n -- why", "*", "explode(array(1, 2)) e"),
        "n bigint, id bigint, e int",
        (0, 0, 1),
        (0, 0, 2),
    )
    refused("PARSE_SYNTAX_ERROR", lambda: one.where("true) OR (true"))


@check
def functions():
    day, text = lit(dt.date(2025, 3, 1)), lit("xxaxx")
    columns = [F.trim(text, lit("x")), F.ltrim(text, lit("x")), F.extract(lit("YEAR"), day), F.date_add(day, 1)]
    columns += [F.timestamp_diff("DAY", day, F.date_add(day, 2)), F.log(2.0, lit(8)), F.try_divide(lit(1), lit(0))]
    gives(one.select(columns), None, ("a", "axx", 2025, dt.date(2025, 3, 2), 2, 3.0, None))
    numbers = F.array(lit(1), lit(2))
    nested = F.transform(numbers, lambda x: F.aggregate(numbers, lit(0), lambda total, y: total + x * y))
    gives(
        one.select(nested, F.exists(numbers, lambda x: x > 1), numbers[1], F.create_map(lit("k"), lit(1))["k"]),
        None,
        ([3, 6], True, 2, 1),
    )
    gives(one.select(lit("x").try_cast("int"), F.length(F.uuid()), F.rand() < 1), None, (None, 36, True))
    gives(people.select(F.monotonically_increasing_id()), None, (0,), (1,), (2,))


@check
def struct_fields():
    rows = spark.createDataFrame([((1, (2, 3)),), (None,)], "s struct<a:int, b:struct<c:int, d:int>>")
    changed = col("s").withField("b.c", lit("x")).withField("e", lit(5)).dropFields("a", "b.d")
    gives(rows.select(changed.alias("s")), "s struct<b:struct<c:string>,e:int>", (Row(b=Row(c="x"), e=5),), (None,))
    gives(rows.dropna(subset=["s.b.c"]).select("s.a"), None, (1,))
    lists = rows.limit(0).select("s", F.array("s").alias("l"))
    gives(lists.select(F.struct(col("s").a, col("s")["b"].c).alias("x")), "x struct<a:int,c:int>")
    gives(lists.select(F.transform("l", lambda item: F.struct(item.a)).alias("x")), "x array<struct<a:int>>")
    zipped = F.arrays_zip(col("l").a, col("l.b.c").alias("n"), F.array(lit(1))).alias("x")
    gives(lists.select(zipped, col("l")["a"]), "x array<struct<a:int,n:int,2:int>>, l.a array<int>")


@check
def columns_left_out():
    gives(people.select("name").where(col("id") == 1), "name string", ("ann",))
    gives(people.drop("id").withColumn("x", lit(1)).select("name").where(people.id == 2), "name string", ("bo",))
    gives(
        people.withColumnRenamed("id", "n").select("n").orderBy(F.desc("name")), "n int", (2,), (1,), (3,), ordered=True
    )
    refused("UNRESOLVED_COLUMN", lambda: people.select("name").where("id = 1").select("id"))
    refused("CANNOT_RESOLVE_DATAFRAME_COLUMN", lambda: people.withColumn("id", lit(0)).select(people.id))
    negated = people.withColumn("id", -people.id).withColumn("id", col("id") * 2)
    gives(negated.where((people.id > 1) & (col("id") > -6)), "id int, name string, team int", (-4, "bo", None))
    gives(negated.select("name").where("id = -2"), "name string", ("ann",))
    gives(people.fillna(99).orderBy(people.team, "id").select("team"), None, (99,), (10,), (10,), ordered=True)


@check
def all_columns_of_a_frame():
    last = people.groupBy("team").agg(F.max("id").alias("last"))
    for joined in (people.join(last, people.team == last.team), last.join(people, "team")):
        wanted = "id int, name string, team int, last int"
        gives(joined.where("id = 1").select(people["*"], last.last), wanted, (1, "ann", 10, 3))
    gives(people.join(people.where("id = 2"), "id", "semi").select(people["*"]), None, (2, "bo", None))
    gives(people.where("id = 2").union(people.limit(0)).select(people["*"]), None, (2, "bo", None))
    for changed in (people.fillna(0), people.drop("id"), people.join(people.limit(1), "id")):
        refused("CANNOT_RESOLVE_DATAFRAME_COLUMN", functools.partial(changed.select, people["*"]))


@check
def aggregates_read_from_above():
    sizes = people.groupBy(col("team").alias("t")).count()
    gives(sizes.orderBy(F.sum("id").desc()).select(sizes.t), "t int", (10,), (None,), ordered=True)
    gives(sizes.orderBy("team"), "t int, count bigint", (None, 1), (10, 2), ordered=True)
    gives(sizes.where((F.max("id") > 1) & (col("count") < 2)), None, (None, 1))
    gives(people.groupBy(F.upper("name")).count().where(F.upper("name") == "BO"), None, ("BO", 1))
    refused("UNRESOLVED_COLUMN", lambda: sizes.where("id = 1"))


@check
def joins():
    gives(people.join(teams, "team").drop(teams.name), "team int, id int, name string", (10, 1, "ann"), (10, 3, None))
    full = people.join(teams, ["team"], "full").withColumn("x", lit(0)).where("id IS NULL")
    gives(full.select("team", people.team, teams.team, teams["name"]), None, (20, None, 20, "blue"))
    gives(people.join(F.broadcast(teams), people.team == teams.team, "left_anti").select("id"), None, (2,))
    aliased = people.alias("p").withColumn("x", lit(1)).join(teams.alias("t"), F.expr("p.team = t.team"))
    gives(aliased.select("p.id", "t.*").where("p.id = 1"), "id int, team int, name string", (1, 10, "red"))
    sizes = people.groupBy("team").count()
    gives(people.join(sizes, "team").select(people.team, people.id, sizes["count"]), None, (10, 1, 2), (10, 3, 2))
    gives(people.crossJoin(teams).groupBy(teams.name).count(), None, ("red", 3), ("blue", 3))
    refused("AMBIGUOUS_REFERENCE", lambda: people.join(teams, "team").select("name"))


@check
def set_operations():
    ids = people.select("id")
    gives(ids.union(one).where(ids.id < 2), "id bigint", (0,), (1,))
    gives(ids.union(ids).exceptAll(ids).intersect(spark.range(2)), None, (1,))
    gives(ids.subtract(spark.range(3)), None, (3,))
    left, right = (
        one.selectExpr("1 a", "named_struct('x', 1, 'y', 2) s"),
        one.selectExpr("named_struct('Y', 4, 'x', 3) S", "2 A"),
    )
    gives(left.unionByName(right), "a int, s struct<x:int,y:int>", (1, Row(x=1, y=2)), (2, Row(x=3, y=4)))
    refused("only one side", lambda: left.unionByName(one))
    gives(
        functools.reduce(lambda all, n: all.unionByName(spark.range(n, n + 1)), range(1, 1200), one).agg(F.count("*")),
        None,
        (1200,),
    )


@check
def long_chains():
    deep = functools.reduce(lambda frame, n: frame.withColumn("id", frame.id + 1), range(1500), one)
    gives(deep, "id bigint", (1500,))
    doubled = functools.reduce(lambda frame, _: frame.union(frame), range(8), one)
    gives(doubled.agg(F.count("*")), None, (256,))


@check
def nulls():
    rows = spark.createDataFrame(
        [(None, None, float("nan"), None), (1, "a", 2.5, True)], "i int, s string, d double, b boolean"
    )
    gives(rows.fillna(1.5).fillna("-", ["s", "i"]).fillna(False).where("s = '-'"), None, (1, "-", 1.5, False))
    gives(rows.fillna({"i": "7", "d": 0}).select("i", "d"), None, (7, 0.0), (1, 2.5))
    gives(rows.dropna(how="all").select("i"), None, (1,))
    gives(people.dropna(thresh=2, subset=["name", "team"]).select("id"), None, (1,))
    gives(people.replace({10: 11, 1: None}).replace("ann", "al").where("name = 'al'"), None, (None, "al", 11))


@check
def groups():
    gives(
        people.groupBy((col("id") % 2).alias("odd"), lit(7)).agg({"id": "max"}),
        "odd int, 7 int, max(id) int",
        (1, 7, 3),
        (0, 7, 2),
    )
    gives(people.rollup("team").agg(F.count("*"), F.grouping("team")), None, (10, 2, 0), (None, 1, 0), (None, 3, 1))
    gives(people.groupBy("team").sum("id"), "team int, sum(id) bigint", (10, 4), (None, 2))
    pivoted = (
        people.where("team = 10").groupBy("team").pivot("id").agg(F.max("name").alias("n"), F.count("team").alias("c"))
    )
    gives(pivoted, "team int, 1_n string, 1_c bigint, 3_n string, 3_c bigint", (10, "ann", 1, None, 1))
    gives(
        people.where("id = 2").unpivot("id", ["id", "team"], "k", "v"),
        "id int, k string, v int",
        (2, "id", 2),
        (2, "team", None),
    )
    gives(people.dropDuplicates(["team"]).select("id"), None, (1,), (2,))


@check
def windows():
    by_id = Window.orderBy("id")
    columns = [
        F.sum("id").over(by_id.rowsBetween(-1, 0)),
        F.count("*").over(by_id.rangeBetween(1, Window.unboundedFollowing)),
    ]
    columns += [
        F.lag("id", 1, 0).over(by_id),
        F.nth_value("team", 2, True).over(by_id),
        F.last("name", True).over(by_id),
    ]
    gives(people.select(columns), None, (1, 2, 0, None, "ann"), (3, 1, 1, None, "bo"), (5, 0, 2, 10, "bo"))
    gives(people.orderBy(col("team").asc_nulls_last(), col("id").desc()).offset(1).limit(1).select("id"), None, (1,))


@check
def subqueries():
    gives(people.where(col("id") == people.agg(F.max("id")).scalar()).select("id"), None, (3,))
    gives(teams.where(people.where(people.team == teams.team.outer()).exists()).select("name"), None, ("red",))
    gives(teams.where(~col("team").isin(people.dropna().select("team"))).select("name"), None, ("blue",))


@check
def sql_text():
    gives(
        spark.sql("SELECT ? + 1 AS n, '?' AS q, ? AS d", args=[1, dt.date(2025, 1, 1)]),
        "n int, q string, d date",
        (2, "?", dt.date(2025, 1, 1)),
    )
    people.createOrReplaceTempView("Some")
    first = spark.sql("SELECT count(*) FROM some JOIN {t} t USING (team);", t=teams)
    spark.sql("CREATE OR REPLACE TEMP VIEW some AS SELECT * FROM some WHERE id = 1")
    gives(first, None, (2,))
    gives(spark.table("some").select("some.id"), None, (1,))
    assert spark.catalog.tableExists("some") and not spark.catalog.tableExists("none")
    try:
        spark.table("none").columns  # noqa: B018
    except AnalysisException as error:
        assert error.getCondition() == "TABLE_OR_VIEW_NOT_FOUND"
    else:
        raise AssertionError("there is no such table")


@check
def local_rows():
    rows = [Row(a=[Row(x="é")], m={"k": Decimal("1.5")}, t=dt.datetime(2025, 1, 1))]
    gives(
        spark.createDataFrame(rows, "a array<struct<x:string>>, m map<string,decimal(2,1)>, t timestamp"),
        None,
        tuple(rows[0]),
    )
    gives(spark.createDataFrame(pd.DataFrame({"s": ["a"], "n": [1]})), "s string, n bigint", ("a", 1))
    gives(spark.createDataFrame([], "a int"), "a int")
    assert people.count() == 3 and not people.isEmpty() and people.limit(0).isEmpty() and people.first().name == "ann"
    assert not people.select("id").isEmpty() and isinstance(spark, SparkSession)
    assert list(people.cache().repartition(2).toPandas()["id"]) == [1, 2, 3]
    gives(people.to(T.StructType().add("ID", "long").add("new", "date")).limit(1), "ID bigint, new date", (1, None))


@check
def udfs():
    rows = spark.createDataFrame(
        [([1], {"k": "v"}, dt.datetime(2025, 1, 1), (Decimal("1.5"),))],
        "a array<int>, m map<string,string>, t timestamp, s struct<d:decimal(2,1)>",
    )
    same = [F.udf(lambda value: value, field.dataType)(field.name) for field in rows.schema]
    gives(rows.select(same), None, tuple(rows.first()))
    gives(one.select(F.udf(lambda a, b=0: a - b, "long")(b=lit(1), a="id"), F.udf(lambda n: n)("id")), None, (-1, "0"))
    added = one
    for step in (1, 10):
        added = added.withColumn("id", F.udf(lambda n: n + step, "long")("id"))  # noqa: B023
    gives(added, None, (11,))
    draws = iter(range(100))
    gives(spark.range(3).select(F.udf(lambda: next(draws), "int")()), None, (0,), (1,), (2,))

    class Names:
        def first(self) -> str:
            return "ann"

    gives(one.withColumn("name", F.udf(Names().first)()), "id bigint, name string", (0, "ann"))
    refused("does not fit", lambda: one.select(F.udf(lambda n: "x", "int")("id")))


def returning(value, declared, arrow):
    return one.select(F.udf(lambda _: value, declared, useArrow=arrow)("id"))


@check
def results_of_pickled_udfs():
    """The values are those of Spark 4.3, but for the last two that fail: it gives Java's name for the object."""
    day, time, mixed = dt.date(2020, 1, 2), dt.datetime(2020, 1, 2, 3, 4, 5), [1, "a", None, 1.5, True, [2]]
    for declared, given, stored in [
        ("boolean", [True, 1, "1"], [True, None, None]),
        ("tinyint", [1, 300, 2**31], [1, 44, 0]),
        ("int", [1.9, True, "1", Decimal(1), day, 2**31], [None, None, None, None, None, -(2**31)]),
        ("bigint", [2**31, 2**63], [2**31, None]),
        ("float", [1, 1e300], [None, float("inf")]),
        ("double", [1.9, 1, "1", Decimal(1)], [1.9, None, None, None]),
        ("decimal(4,1)", [Decimal("1.25"), Decimal("1E+2"), 1, 1.9], [Decimal("1.3"), Decimal(100), None, None]),
        ("string", [True, 1.9, 1e20, 1e-5, float("nan")], ["true", "1.9", "1.0E20", "1.0E-5", "NaN"]),
        ("string", [Decimal("1E+2"), mixed], ["1E+2", "[1, a, null, 1.5, true, [2]]"]),
        ("binary", ["é", bytearray(b"ab"), 1], ["é".encode(), b"ab", None]),
        ("date", [day, time], [day, day]),
        ("timestamp", [time, None], [time, None]),
        ("array<int>", [mixed, (1, 2), b"ab", {1}], [[1, *[None] * 5], [1, 2], [97, 98], None]),
        ("map<string,int>", [{"a": "x", 1: 2}, [1]], [{"a": None, "1": 2}, None]),
        ("struct<a:int,b:int>", [{"a": 1}, Row(b=1, a=2), None], [(1, None), (1, 2), None]),
    ]:
        pick = F.udf(lambda at: given[at], declared, useArrow=False)  # noqa: B023
        gives(spark.range(len(given)).select(pick("id")), None, *zip(stored), ordered=True)
    for value, declared in [
        (Decimal(12345), "decimal(4,1)"),
        (1, "date"),
        (day, "timestamp"),
        (mixed, "struct<a:int,b:int>"),
        (pd.Series([1]).sum(), "string"),
        (day, "string"),
        (b"ab", "string"),
    ]:
        refused("does not fit", functools.partial(returning, value, declared, arrow=False))
    spark.udf.register("not_whole", lambda _: 1.9, "int")
    gives(one.selectExpr("not_whole(id)"), None, (None,))


@check
def results_of_arrow_optimized_udfs():
    for value, declared, stored in [
        (1.9, "int", 1),
        ("1", "int", 1),
        (1, "double", 1.0),
        (Decimal("1.25"), "decimal(4,1)", Decimal("1.2")),
        (1, "date", dt.date(1970, 1, 2)),
    ]:
        gives(returning(value, declared, arrow=None), None, (stored,))
    for value, declared in [(True, "int"), (2**31, "int"), (1, "decimal(4,1)"), (1.9, "decimal(4,1)")]:
        refused("does not fit", functools.partial(returning, value, declared, arrow=None))
    spark.conf.set(setting := "spark.sql.execution.pythonUDF.pandas.intToDecimalCoercionEnabled", "true")
    gives(returning(1, "decimal(4,1)", arrow=True), None, (Decimal(1),))
    spark.conf.unset(setting)


@check
def results_of_vectorized_udfs():
    @F.pandas_udf("long")
    def large(ids: pd.Series) -> int:
        return 2**53 + 1 if ids.iloc[0] == 1 else None

    @F.arrow_udf("int")
    def not_whole(_: pa.Array) -> float:
        return 1.9

    gives(people.groupBy("id").agg(large("id")), None, (1, 2**53 + 1), (2, None), (3, None))
    refused("does not fit", lambda: people.agg(not_whole("id")))
    refused("does not fit", lambda: one.select(F.pandas_udf(lambda ids: ids + 1.9, "int")("id")))
    spark.conf.set(setting := "spark.sql.execution.pandas.convertToArrowArraySafely", "false")
    gives(one.select(F.pandas_udf(lambda ids: ids + 1.9, "int")("id")), None, (1,))
    spark.conf.unset(setting)


@check
def vectorized_udfs():
    @F.pandas_udf("long")
    def doubled(batches: Iterator[pd.Series]) -> Iterator[pd.Series]:
        return (batch * 2 for batch in batches)

    @F.pandas_udf("double")
    def mean(values: pd.Series) -> float:
        return values.mean()

    @F.arrow_udf("int")
    def lengths(values: pa.Array) -> pa.Array:
        return pa.array([len(value or "") for value in values.to_pylist()])

    gives(
        people.select(doubled("id"), lengths("name")), "doubled(id) bigint, lengths(name) int", (2, 3), (4, 2), (6, 0)
    )
    gives(people.agg(mean("id")), "mean(id) double", (2.0,))
    gives(people.select(mean("id").over(Window.partitionBy("team").orderBy("id"))), None, (1.0,), (2.0,), (2.0,))
    sizes = (
        people.dropna(subset="team")
        .groupBy("team")
        .applyInPandas(lambda key, rows: pd.DataFrame([(*key, len(rows))]), "t int, n long")
    )
    gives(sizes, "t int, n bigint", (10, 2))
    keys = people.groupBy("team").applyInPandas(lambda key, _: pd.DataFrame({"key": [str(key[0])]}), "key string")
    gives(keys, None, ("10",), ("nan",))
    gives(people.mapInPandas(lambda batches: (rows[rows.id > 2][["id"]] for rows in batches), "id int"), "id int", (3,))
    refused("gave 1 values for 3 rows", lambda: people.select(F.pandas_udf(lambda ids: ids[:1], "int")("id")))


@check
def time_zones():
    noon = dt.datetime(2025, 1, 1, 12)
    spark.conf.set("spark.sql.session.timeZone", "Asia/Seoul")
    gives(one.select(F.hour(lit(noon)), F.unix_seconds(lit(noon)) % 86400 / 3600), None, (12, 3.0))
    spark.conf.unset("spark.sql.session.timeZone")
    gives(one.select(F.hour(lit(noon))), None, (12,))


@check
def refusals():
    refused("there is no type `strng`", lambda: one.select(col("id").cast("strng")))
    refused("`describe`", people.describe)
    refused("`jdbc`", spark.read.format("jdbc").load)
    refused("`writeTo`", people.writeTo("t").create)
    refused("`dbutils.notebook`", lambda: dbutils.notebook.run("x"))  # noqa: F821
    refused("`update_flow`", lambda: dlt.update_flow)
    refused("SQL_CONF_NOT_FOUND", lambda: spark.conf.get("none"))


assert not misses, "\n".join(misses)


@dlt.table
def checked():
    return one
