"""What each workload runs on, who runs it, and which tables must agree."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import data

HERE = Path(__file__).resolve().parent
Columns = dict[str, str]  # column or field, and the DuckDB type that it is compared as

CUSTOMER: Columns = dict.fromkeys(["id", "firstname", "lastname", "email", "address"], "VARCHAR")
EVENT = CUSTOMER | {"operation": "VARCHAR", "operation_date": "TIMESTAMPTZ"}
HISTORY = CUSTOMER | {"__START_AT": "TIMESTAMPTZ", "__END_AT": "TIMESTAMPTZ"}
DOMAINS = {"email_domain": "VARCHAR", "customers": "BIGINT", "with_address": "BIGINT"}
SUMMARY = {
    "category": "VARCHAR", "region": "VARCHAR", "month_start": "DATE",
    "sales": "BIGINT", "units": "BIGINT", "revenue": "DECIMAL(38, 6)",
}  # fmt: skip
COUNTS = {
    "time_window.start": "TIMESTAMPTZ", "time_window.end": "TIMESTAMPTZ", "region": "VARCHAR",
    "cnt": "BIGINT", "total_bytes": "BIGINT", "worst_ms": "BIGINT",
}  # fmt: skip
ORDER = {
    "order_id": "BIGINT", "placed_ms": "BIGINT", "is_gift": "BOOLEAN",
    "customer": "STRUCT(address STRUCT(city VARCHAR, postcode BIGINT), id VARCHAR, name VARCHAR)",
    "items": "STRUCT(price DOUBLE, product VARCHAR, quantity BIGINT)[]",
}  # fmt: skip
CLICKS = {
    "ad_id": "BIGINT", "impression_time": "TIMESTAMPTZ", "click_time": "TIMESTAMPTZ",
    "cost_micros": "BIGINT", "user_id": "BIGINT",
}  # fmt: skip


@dataclass(frozen=True)
class Workload:
    name: str
    size: int  # at scale 1
    unit: str
    generate: Callable[[Path, int], None]
    peers: tuple[str, ...]
    tables: dict[str, Columns]

    def scaled(self, scale: float) -> int:
        return round(self.size * scale)


BOTH = ("duckdb", "polars")
ALL = [
    Workload("ingest", 3_000_000, "events", data.customer_events, (*BOTH, "spark"), {"customer_events": EVENT}),
    Workload("ingest_csv", 3_000_000, "events", data.customer_export, BOTH, {"customer_events": EVENT}),
    Workload("ingest_nested", 2_000_000, "orders", data.nested_orders, BOTH, {"orders": ORDER}),
    Workload(
        "cdc_load", 2_000_000, "events", data.customer_events, (*BOTH, "spark"),
        {"customer_bronze": EVENT, "customer_clean": EVENT, "customers": CUSTOMER, "customers_by_domain": DOMAINS},
    ),
    Workload("cdc_update", 5_000_000, "keys", data.cdc_update, (*BOTH, "merge"), {"customers": CUSTOMER}),
    Workload("scd2_update", 5_000_000, "stored events", data.scd2_update, (*BOTH, "merge"), {"customers": HISTORY}),
    Workload("view_refresh", 40_000_000, "fact rows", data.view_refresh, BOTH, {"sales_summary": SUMMARY}),
    Workload("windows", 50_000_000, "events", data.windows, (*BOTH, "spark"), {"event_counts": COUNTS}),
    Workload(
        "stream_join", 20_000_000, "impressions", data.stream_join, (*BOTH, "spark"), {"impression_clicks": CLICKS},
    ),
    Workload("tpch", data.TPCH_ORDERS, "orders", data.tpch, ("duckdb",), {}),
    Workload("noop", 10_000, "files", data.noop, BOTH, {"customer_events": EVENT}),
]  # fmt: skip
WORKLOADS = {workload.name: workload for workload in ALL}
BY_DEFAULT = [name for name in WORKLOADS if name != "tpch"]  # That one needs a file of queries.
UPDATES = [name for name, workload in WORKLOADS.items() if workload.tables]


def tpch_queries(file: Path, orders: int) -> dict[str, str]:
    """The queries in `file` by name, q01 to q22; README.md describes the file."""
    text = file.read_text().replace("${fraction}", f"{0.0001 * data.TPCH_ORDERS / orders:.10f}")
    return dict(re.findall(r"^-- (q\d\d)\n(.*?);", text, re.MULTILINE | re.DOTALL))


def bind_tables(query: str, spelled: dict[str, str]) -> str:
    """Replaces each table's name with the way to read it."""
    return re.sub(rf"\b({'|'.join(spelled)})\b", lambda match: spelled[match[0]], query)
