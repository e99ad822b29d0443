"""The commonest queries by each way in which an application can send them."""

from collections.abc import Callable
from dataclasses import dataclass

from corner_cases.text import COMMON_WORDS
from lib import shared_tables
from lib.survey import Survey, statements


@dataclass(frozen=True)
class Query:
    """Ours and the alternative give one bigint column, from an argument of type text: {}."""

    name: str
    beside: str
    argument: str
    ours: str
    theirs: str


# From a name, a query and an argument: what to run once, and what to time.
Interface = Callable[[str, str, str], tuple[str, str]]


def generic_plan(name: str, sql: str, argument: str) -> tuple[str, str]:
    return f"PREPARE {name} (text) AS {sql.format('$1')}", f"EXECUTE {name} ('{argument}')"


def function(language: str, body: str) -> Interface:
    def interface(name: str, sql: str, argument: str) -> tuple[str, str]:
        head = f"CREATE FUNCTION {name} (text) RETURNS SETOF bigint STABLE LANGUAGE {language}"
        return f"{head} AS $${body.format(sql.format('$1'))}$$", f"SELECT {name} ('{argument}')"

    return interface


def cursor(name: str, sql: str, argument: str) -> tuple[str, str]:
    return "SELECT", f"DECLARE {name} CURSOR FOR {sql.format(repr(argument))}; FETCH ALL {name}"


def view(name: str, sql: str, argument: str) -> tuple[str, str]:
    lateral = f"gpu_arguments() AS (given text), LATERAL ({sql.format('given')}) answer (n)"
    return (
        f"CREATE VIEW {name} AS SELECT * FROM {lateral}",
        f"SELECT n FROM {name} WHERE given = '{argument}'",
    )


def outer_row(_: str, sql: str, argument: str) -> tuple[str, str]:
    rows = f"unnest(ARRAY['{argument}']) given"
    return "SELECT", f"SELECT n FROM {rows}, LATERAL ({sql.format('given')}) answer (n)"


INTERFACES = {
    "a generic plan": generic_plan,
    "PL/pgSQL": function("plpgsql", "BEGIN RETURN QUERY {}; END"),
    "a SQL function": function("sql", "{}"),
    "a cursor": cursor,
    "a view with gpu_arguments": view,
    "an outer row": outer_row,
}


def queries(s: Survey) -> list[Query]:
    word = s.random.choice(COMMON_WORDS)
    vertex = str(s.random.randrange(shared_tables.vertex_count(s) // 4))
    parsed = "plainto_tsquery('gpu_english', {0})"
    facet = "SELECT count(*) FROM documents WHERE {} GROUP BY category"
    top = "SELECT 1::bigint FROM documents WHERE {} ORDER BY {} LIMIT 10"
    ring = (
        "SELECT count(*) FROM edges a JOIN edges b ON b.src = a.dst"
        " JOIN edges c ON c.src = b.dst AND c.dst = a.src WHERE a.src = {0}::int"
    )
    return [
        Query(
            "top 10",
            "GIN",
            word,
            top.format("body @@@ {0}", "body <#> {0}"),
            top.format(f"words @@ {parsed}", f"-ts_rank(words, {parsed})"),
        ),
        Query(
            "a facet", "GIN", word, facet.format("body @@@ {0}"), facet.format(f"words @@ {parsed}")
        ),
        Query("rings by a join", "B-tree joins", vertex, ring, ring),
        Query(
            "rings by gpu_count",
            "B-tree joins",
            vertex,
            "SELECT gpu_count('edges', '(a)->(b)->(c)->(a)',"
            " bind => jsonb_build_object('a', {0}::int))",
            ring,
        ),
    ]


def survey(s: Survey) -> None:
    shared_tables.documents(s)
    shared_tables.edges(s)
    s.both("SET plan_cache_mode = force_generic_plan")
    for number, query in enumerate(queries(s)):
        for kind, (how, interface) in enumerate(INTERFACES.items()):
            timed = []
            for db, sql in ((s.db, query.ours), (s.plain, query.theirs)):
                first, then = interface(f"case_{number}_{kind}", sql, query.argument)
                db.rows(first)
                statements.append(first)
                timed.append(then)
            s.query(f"{query.name} through {how}", query.beside, *timed)
