"""Spark Connect's relations, as steps. Each has only the ids of its inputs, which have been lowered before."""

import re

from pyspark.sql.connect.types import proto_schema_to_pyspark_data_type

from . import actions, frames, reads, sql, udfs
from .expressions import NO_SEED, Lowering, Proto, aliases, literal, unaliased
from .frames import Sql, Step, by_plan, source
from .places import Refused, unsupported
from .sql import commas, quoted, string

INPUT = source(0)
JOINS = {
    "INNER": "JOIN",
    "CROSS": "CROSS JOIN",
    "LEFT_OUTER": "LEFT JOIN",
    "RIGHT_OUTER": "RIGHT JOIN",
    "FULL_OUTER": "FULL JOIN",
    "LEFT_SEMI": "LEFT SEMI JOIN",
    "LEFT_ANTI": "LEFT ANTI JOIN",
}
# The methods behind the relations that are refused, where the two are named apart.
METHODS = {
    "co_group_map": "cogroup",
    "collect_metrics": "observe",
    "common_inline_user_defined_table_function": "udtf",
    "parse": "spark.read.json or csv of a DataFrame",
    "relation_changes": "changes",
}


def lower(relation: Proto) -> Step:
    lowering = Relations()
    if relation.HasField("with_relations"):
        given = (by_plan[reference.common.plan_id] for reference in relation.with_relations.references)
        lowering.given = {step.alias.lower(): step for step in given if step.alias}
        relation = relation.with_relations.root
    kind = relation.WhichOneof("rel_type")
    if (method := getattr(lowering, f"on_{kind}", None)) is None:
        raise unsupported(f"`{METHODS.get(kind) or actions.camel_case(kind)}`")
    step: Step = method(getattr(relation, kind))
    # A hint holds through whatever has one input.
    step.is_broadcast |= len(step.inputs) == 1 and step.inputs[0].is_broadcast
    return lowering.noted(step)


def _input(message: Proto, field: str = "input") -> Step:
    return by_plan[getattr(message, field).common.plan_id]


def _same_rows(_: "Relations", message: Proto) -> Step:
    return frames.same_rows(_input(message))


class Relations(Lowering):
    """A method for each kind of relation."""

    def __init__(self) -> None:
        super().__init__()
        self.given: dict[str, Step] = {}

    def noted(self, step: Step) -> Step:
        """Gives `step` what the expressions so far have named."""
        step.takes |= self.takes
        step.views |= self.views
        self.takes, self.views = set(), {}
        return step

    def _select(self, items: list[str], below: Step, clause: str = "") -> Step:
        return self.noted(frames.query(f"SELECT {commas(items)} FROM {INPUT}{clause}", below))

    on_repartition = on_repartition_by_expression = _same_rows

    def on_read(self, read: Proto) -> Step:
        return reads.read(read)

    def on_local_relation(self, rows: Proto) -> Step:
        return reads.local_relation(rows)

    def on_range(self, numbers: Proto) -> Step:
        return frames.relation(f"range({numbers.start}L, {numbers.end}L, {numbers.step}L)")

    def on_unresolved_table_valued_function(self, call: Proto) -> Step:
        return frames.relation(f"{quoted(call.function_name)}({commas(map(self.value, call.arguments))})")

    def on_sql(self, statement: Proto) -> Step:
        text = reads.with_named_parameters(statement.query) if statement.pos_arguments else statement.query
        arguments = {f"_{at}": value for at, value in enumerate(statement.pos_arguments)}
        arguments |= dict(statement.named_arguments)
        values = [(key, Sql(self.value(arguments[key]))) for key in sorted(arguments)]
        return actions.run_sql(text, values, self.given)

    def on_catalog(self, question: Proto) -> Step:
        return actions.catalog(question)

    def on_show_string(self, show: Proto) -> Step:
        return actions.show(_input(show), show.num_rows, show.truncate)

    def on_project(self, project: Proto) -> Step:
        below, items = _input(project), []
        for expression in project.expressions:
            if expression.HasField("unresolved_regex"):
                pattern = re.compile(expression.unresolved_regex.col_name.strip("`"), re.IGNORECASE)
                items += [quoted(name) for name in actions.schema(below).names if pattern.fullmatch(name)]
            else:
                items.append(self.item(expression))
        if items:
            return self._select(items, below)
        return Step({"drop": {"names": ["_"], "columns": []}}, [self._select(["1 AS _"], below)])

    def on_with_columns(self, columns: Proto) -> Step:
        items = [Sql(f"{self.value(alias.expr)} AS {quoted(alias.name[0])}") for alias in columns.aliases]
        return Step({"with_columns": items}, [_input(columns)])

    def on_with_columns_renamed(self, columns: Proto) -> Step:
        return Step({"rename": [(pair.col_name, pair.new_col_name) for pair in columns.renames]}, [_input(columns)])

    def on_to_df(self, columns: Proto) -> Step:
        return Step({"rename_all": list(columns.column_names)}, [_input(columns)])

    def on_to_schema(self, target: Proto) -> Step:
        below, items = _input(target), []
        present = {name.lower() for name in actions.schema(below).names}
        for field in proto_schema_to_pyspark_data_type(target.schema):
            if "STRUCT<" in sql.ddl(field.dataType):
                raise unsupported("`to` with a struct", "build it with `struct`, which names each field")
            value = quoted(field.name) if field.name.lower() in present or not field.nullable else "NULL"
            items.append(f"CAST({value} AS {sql.ddl(field.dataType)}) AS {quoted(field.name)}")
        return self._select(items, below)

    def on_drop(self, drop: Proto) -> Step:
        columns = [self.column(it.unresolved_attribute) for it in drop.columns if it.HasField("unresolved_attribute")]
        return Step({"drop": {"names": list(drop.column_names), "columns": columns}}, [_input(drop)])

    def on_filter(self, where: Proto) -> Step:
        return Step({"filter": Sql(self.value(where.condition))}, [_input(where)])

    def on_sort(self, sort: Proto) -> Step:
        return Step({"sort": [Sql(self.sort_key(key)) for key in sort.order]}, [_input(sort)])

    def on_limit(self, limit: Proto) -> Step:
        # The same as `LIMIT`, with no select list to lose a column's other names in.
        return frames.relation(f"{INPUT} TABLESAMPLE ({limit.limit} ROWS)", _input(limit))

    def on_offset(self, offset: Proto) -> Step:
        return self._select(["*"], _input(offset), f" OFFSET {offset.offset}")

    def on_sample(self, sample: Proto) -> Step:
        if sample.with_replacement or sample.deterministic_order:
            raise unsupported("a sample with replacement" if sample.with_replacement else "`randomSplit`")
        seed = "" if sample.seed == NO_SEED else sample.seed
        return Step({"filter": Sql(f"rand({seed}) < {sample.upper_bound!r}D")}, [_input(sample)])

    def on_subquery_alias(self, alias: Proto) -> Step:
        return frames.relation(f"{INPUT} AS {quoted(alias.alias)}", _input(alias), alias=alias.alias)

    def on_hint(self, hint: Proto) -> Step:
        """Other hints choose among plans that the engine chooses among by itself."""
        is_broadcast = hint.name.lower() in ("broadcast", "broadcastjoin", "mapjoin")
        return frames.relation(INPUT, _input(hint), is_broadcast=is_broadcast)

    def on_with_watermark(self, watermark: Proto) -> Step:
        delay = re.sub(r"(?i)^\s*interval\s+", "", watermark.delay_threshold)
        time = sql.dotted(sql.parts(watermark.event_time))
        return frames.relation(f"{INPUT} WATERMARK {time} DELAY OF INTERVAL {string(delay)}", _input(watermark))

    def on_deduplicate(self, rule: Proto) -> Step:
        if not (rule.column_names or rule.all_columns_as_keys):
            raise Refused("`dropDuplicates` is given no column", advice="leave out the list to compare all columns")
        keys = {"keys": list(rule.column_names), "within_watermark": rule.within_watermark}
        return Step({"deduplicate": keys}, [_input(rule)])

    def on_fill_na(self, fill: Proto) -> Step:
        values = [Sql(literal(value)) for value in fill.values]
        return Step({"fill_nulls": {"columns": list(fill.cols), "values": values}}, [_input(fill)])

    def on_drop_na(self, drop: Proto) -> Step:
        least = drop.min_non_nulls if drop.HasField("min_non_nulls") else None
        return Step({"drop_nulls": {"columns": list(drop.cols), "least": least}}, [_input(drop)])

    def on_replace(self, replace: Proto) -> Step:
        pairs = [(Sql(literal(pair.old_value)), Sql(literal(pair.new_value))) for pair in replace.replacements]
        return Step({"replace": {"columns": list(replace.cols), "pairs": pairs}}, [_input(replace)])

    def on_join(self, join: Proto) -> Step:
        kind, condition = JOINS[join.JoinType.Name(join.join_type).removeprefix("JOIN_TYPE_")], ""
        if join.using_columns:
            condition = f" USING ({commas(quoted(name.strip('`')) for name in join.using_columns)})"
        elif join.HasField("join_condition"):
            condition = f" ON {self.value(join.join_condition)}"
        return frames.relation(f"{INPUT} {kind} {source(1)}{condition}", _input(join, "left"), _input(join, "right"))

    def on_set_op(self, operation: Proto) -> Step:
        inputs = [_input(operation, "left_input"), _input(operation, "right_input")]
        word = operation.SetOpType.Name(operation.set_op_type).removeprefix("SET_OP_TYPE_")
        if word != "UNION":
            word += " ALL" if operation.is_all else ""
            return frames.query(f"SELECT * FROM {INPUT} {word} SELECT * FROM {source(1)}", *inputs)
        return reads.union(inputs, operation.by_name, operation.allow_missing_columns)

    def _named_key(self, key: Proto) -> str:
        function = key.unresolved_function.function_name
        return f"{self.value(key)} AS {function}" if function in ("window", "session_window") else self.item(key)

    def on_aggregate(self, aggregate: Proto) -> Step:
        keys, kind = aggregate.grouping_expressions, aggregate.group_type
        if kind == aggregate.GROUP_TYPE_PIVOT:
            return self._pivot(aggregate)
        items = [*map(self._named_key, keys), *map(self.item, aggregate.aggregate_expressions)]
        if kind == aggregate.GROUP_TYPE_GROUPING_SETS:
            sets = (f"({commas(map(self.key, own.grouping_set))})" for own in aggregate.grouping_sets)
            grouping = f"GROUPING SETS ({commas(sets)})"
        elif kind == aggregate.GROUP_TYPE_GROUPBY:
            grouping = commas(self._grouping(key, position) for position, key in enumerate(keys, 1))
        else:
            grouping = f"{'CUBE' if kind == aggregate.GROUP_TYPE_CUBE else 'ROLLUP'}({commas(map(self.key, keys))})"
        return self._select(items, _input(aggregate), f" GROUP BY {grouping}" if keys else " HAVING true")

    def _grouping(self, key: Proto, position: int) -> str:
        """By its position, so that a key which draws at random is drawn once."""
        is_window = unaliased(key).unresolved_function.function_name in ("window", "session_window")
        if key.HasField("unresolved_star"):
            raise unsupported("`*` as a key of `groupBy`", "name the columns: `groupBy(df.columns)`")
        return self.value(key) if is_window else str(position)

    def _pivot(self, aggregate: Proto) -> Step:
        column = Sql(f"{self.value(aggregate.pivot.col)} AS `#pivot`")
        below = self.noted(Step({"with_columns": [column]}, [_input(aggregate)]))
        values = [literal(value) for value in aggregate.pivot.values] or actions.pivot_values(below, "`#pivot`")
        measures = commas(map(self.item, aggregate.aggregate_expressions))
        text = Sql(f"{INPUT} PIVOT ({measures} FOR `#pivot` IN ({commas(values)}))")
        keys = [Sql(self._named_key(key)) for key in aggregate.grouping_expressions]
        return Step({"pivot": {"keys": keys, "sql": text}}, [below])

    def on_unpivot(self, unpivot: Proto) -> Step:
        below, ids = _input(unpivot), [self.item(column) for column in unpivot.ids]
        if unpivot.HasField("values"):
            values = [(_name(column), self.value(column)) for column in unpivot.values.values]
        else:
            kept = {_name(column).lower() for column in unpivot.ids}
            values = [(name, quoted(name)) for name in actions.schema(below).names if name.lower() not in kept]
        if not values:
            raise Refused("`unpivot` needs at least one column of values")
        # Each is a column of its own, though it be among the ids too.
        copies = [f"coalesce({value}) AS `#value{at}`" for at, (_, value) in enumerate(values)]
        sets = commas(f"`#value{at}` AS {quoted(name)}" for at, (name, _) in enumerate(values))
        clause = f"{quoted(unpivot.value_column_name)} FOR {quoted(unpivot.variable_column_name)} IN ({sets})"
        return frames.relation(f"{INPUT} UNPIVOT INCLUDE NULLS ({clause})", self._select(ids + copies, below))

    def on_group_map(self, group: Proto) -> Step:
        below, function = _input(group), udfs.define(group.func)
        if actions.is_streaming(below):
            raise unsupported("`applyInPandas` over a stream", "store the stream, and use a materialized view")
        keys = [f"{self.value(key)} AS `#key{at}`" for at, key in enumerate(group.grouping_expressions)]
        grouping = commas(self._grouping(key, at) for at, key in enumerate(group.grouping_expressions, 1))
        items = [*keys, "collect_list(struct(*)) AS `#rows`"]
        groups = self._select(items, below, f" GROUP BY {grouping}" if keys else " HAVING count(*) > 0")
        arguments = ["`#rows`", *(f"`#key{at}`" for at in range(len(keys)))]
        return self._select([f"inline({function.sql_name}({commas(arguments)}))"], groups)

    def on_map_partitions(self, mapping: Proto) -> Step:
        return self._select([f"inline({udfs.define(mapping.func).sql_name}(struct(*)))"], _input(mapping))


def _name(column: Proto) -> str:
    names: list[str] = aliases(column)
    if not names and not column.HasField("unresolved_attribute"):
        raise Refused("a computed column of `unpivot` needs an `alias`")
    return (names or sql.parts(column.unresolved_attribute.unparsed_identifier))[-1]
