"""Random queries that Longshore and DuckDB both take, and to which SQL allows only one answer.

Every table and every subquery in FROM has the same columns. Doubles are small multiples of a quarter, so that their
sums are exact in any order.
"""

from __future__ import annotations

import itertools
from random import choice, random, randrange, sample

# The columns of each kind. The type of k differs between tables.
COLUMNS = {"int": "nkkv", "text": "s", "decimal": "m", "double": "x", "date": "d", "timestamp": "t", "boolean": "b"}
KIND_OF = {name: kind for kind, names in COLUMNS.items() for name in names}
ORDERED = ["int"] * 5 + ["text", "decimal", "double", "date", "timestamp"]
SUMMED = ["int", "int", "decimal", "double"]
ALIASES = (f"t{number}" for number in itertools.count())
Scope = list[str]


def maybe(text: str, share: float = 0.5) -> str:
    return text if random() < share else ""


def cell(kind: str) -> str:
    """Returns a value as a file has it."""
    day = f"{choice([1969, 2023, 2024])}-{choice(['01-31', '02-28', '03-01', '12-31'])}"
    return {
        "int": str(randrange(30)),
        "text": choice([f"w{randrange(20)}"] * 5 + ["W1", "é1", "w1 ", "w_1", "w%", "wwwwwwww1", "wwwwwwww2"]),
        "decimal": f"{randrange(-8, 40) * choice([0.25, 0.25, 1, 0.01]):.2f}",
        "double": str(randrange(-8, 40) / 4),
        "date": day,
        "timestamp": f"{day} {choice(['00:00:00', '00:00:00', '12:30:00.5', '23:59:59.999999'])}",
        "boolean": choice(["true", "false"]),
    }[kind]


def constant(kind: str) -> str:
    text = cell(kind)
    quoted = {"text": f"'{text}'", "date": f"DATE '{text}'", "timestamp": f"TIMESTAMP '{text}'", "double": f"{text}e0"}
    return quoted.get(kind, f"({text})" if text[0] == "-" else text)


def column(scope: Scope, kind: str = "int") -> str:
    return f"{choice(scope)}.{choice(COLUMNS[kind])}"


def value(scope: Scope, kind: str = "int", depth: int = 2) -> str:
    if depth == 0 or random() < 0.55:
        return column(scope, kind)

    def of(other: str = kind) -> str:
        return value(scope, other, depth - 1)

    fixed, small = constant(kind), randrange(1, 5)
    general = [
        lambda: f"coalesce({of()}, {choice([fixed, of()])})",
        lambda: f"nullif({of()}, {choice([fixed, of()])})",
        lambda: f"CASE WHEN {comparison(scope, depth - 1)} THEN {of()} {maybe('ELSE ' + choice([fixed, of()]))} END",
        lambda: f"CASE {column(scope)} WHEN 1 THEN {of()} WHEN {small} THEN {fixed} ELSE {of()} END",
        lambda: f"{choice(['least', 'greatest'])}({of()}, {of()})",
    ]
    numeric = [
        lambda: f"({of()} {choice('+-*')} {choice([fixed, of(), '0', '1'])})",
        lambda: f"(- {of()})",
        lambda: f"abs({of()} - 3)",
    ]
    own = {
        "int": [
            *numeric,
            lambda: f"({of()} % {small})",
            lambda: f"length({of('text')})",
            lambda: f"{choice(['year', 'month', 'day'])}({of(choice(['date', 'timestamp']))})",
            lambda: f"({of('date')} - {of('date')})",
            lambda: "(7 + 0)",
        ],
        "decimal": [*numeric, lambda: f"{choice(['floor', 'ceil', 'round'])}({of()})", lambda: f"({of()} + {small})"],
        "double": [*numeric, lambda: f"floor({of()})", lambda: f"CAST({of('int')} AS DOUBLE)"],
        "text": [
            lambda: f"{choice(['upper', 'lower', 'trim', 'reverse'])}({of()})",
            lambda: f"substr({of()}, {small}{maybe(', 2')})",
            lambda: f"({of()} || {choice([fixed, of()])})",
            lambda: f"CAST({column(scope)} AS VARCHAR(20))",
        ],
        "date": [lambda: f"({of()} + {small})", lambda: f"CAST({of('timestamp')} AS DATE)"],
        "timestamp": [
            lambda: f"({of()} {choice('+-')} INTERVAL '{small}' {choice(['DAY', 'MONTH', 'HOUR'])})",
            lambda: f"CAST({of('date')} AS TIMESTAMP)",
            lambda: f"date_trunc('{choice(['day', 'month', 'year'])}', {of()})",
        ],
        "boolean": [lambda: f"({comparison(scope, depth - 1)})"] * 5,
    }
    return choice(general + own[kind])()


def comparison(scope: Scope, depth: int = 1) -> str:
    kind = choice(ORDERED)
    # Decimals and doubles do not meet: their sums would round.
    beside = choice([kind] * 3 + [{"decimal": "int", "double": "int", "timestamp": "date"}.get(kind, kind)])
    if kind == "int":
        beside = choice(["int"] * 6 + ["decimal", "double"])
    elif kind == "date":
        beside = choice(["date", "date", "timestamp"])
    one, other = value(scope, kind, depth), choice([value(scope, beside, depth), constant(beside)])
    listed = ", ".join(constant(beside) for _ in range(choice([1, 2, 5])))
    pattern = choice(["w1", "w1%", "%1", "w_", "%w%1%", "%", "_1"])
    return choice(
        [f"{one} {choice(['<', '>', '<>', '=', '>=', '<='])} {other}"] * 5
        + [
            f"{one} IS {maybe('NOT')} NULL",
            f"({one}) IS {maybe('NOT')} DISTINCT FROM ({other})".join("()"),
            f"{one} {maybe('NOT')} IN ({listed}{maybe(', NULL', 0.3)})",
            f"{one} {maybe('NOT')} BETWEEN {constant(beside)} AND {other}",
            f"{column(scope, 'text')} {choice(['LIKE', 'NOT LIKE', 'ILIKE'])} '{pattern}'",
            f"{column(scope, 'boolean')} {choice(['', 'IS TRUE', 'IS NOT FALSE', '= false'])}",
        ]
    )


def link(one: Scope, other: Scope) -> str:
    kind = choice(ORDERED)
    return f"{column(one, kind)} = {column(other, kind)}"


def aggregate(scope: Scope, kind: str) -> str:
    calls = [f"{choice(['min', 'max'])}({value(scope, kind)})"]
    if kind in SUMMED:
        calls.append(f"sum({maybe('DISTINCT', 0.2)} {value(scope, kind)})")
    if kind == "int":
        calls += ["count(*)", f"count({maybe('DISTINCT')} {value(scope, choice(ORDERED))})"]
    return choice(calls) + maybe(f" FILTER (WHERE {comparison(scope)})", 0.15)


def direction() -> str:
    return maybe(" DESC") + choice(["", "", " NULLS FIRST", " NULLS LAST"])


def window(scope: Scope, kind: str) -> str:
    """Ties cannot show: a function that tells peers apart is ordered by what it reads, and gives only that."""
    key, read = value(scope, choice(ORDERED), 1), column(scope, kind)
    partition = maybe(f"PARTITION BY {value(scope, choice(ORDERED), 1)}")
    start = choice(["UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW"])
    end = choice(["UNBOUNDED FOLLOWING", "1 FOLLOWING", "CURRENT ROW"])
    call = f"{choice(['min', 'max'] + ['sum'] * (kind in SUMMED) + ['count'] * (kind == 'int'))}({read})"
    calls = [
        f"{call} OVER ({partition} {maybe(f'ORDER BY {key}{direction()}')})",
        f"{call} OVER ({partition} ORDER BY {column(scope)}{direction()} RANGE BETWEEN {start} AND {end})",
        f"{choice(['first_value', 'last_value'])}({read}) OVER ({partition} ORDER BY {read}{direction()})",
    ]
    if kind == "int":
        calls.append(f"{choice(['rank', 'dense_rank'])}() OVER ({partition} ORDER BY {key}{direction()})")
    return choice(calls)


def subquery(scope: Scope, kind: str, depth: int) -> str:
    inner = [next(ALIASES)]
    linked, free = link(inner, scope), comparison(inner + scope)
    rows = f"FROM {relation(depth)} {inner[0]} WHERE {choice([linked, f'{linked} AND {free}', free])}"
    first = f"SELECT {value(inner + scope, kind)} {rows} {ordering(1)} LIMIT 1"
    return f"({first if random() < 0.2 else f'SELECT {aggregate(inner, kind)} {rows}'})"


def condition(scope: Scope, depth: int) -> str:
    if depth <= 0 or random() < 0.4:
        return comparison(scope)
    if random() < 0.35:
        return f"{maybe('NOT')} ({condition(scope, depth - 1)} {choice(['OR', 'AND'])} {condition(scope, depth - 1)})"
    inner, kind = [next(ALIASES)], choice(ORDERED)
    one, rows = column(scope, kind), f"FROM {relation(depth - 1)} {inner[0]} WHERE"
    picked, linked = f"SELECT {column(inner, kind)} {rows}", link(inner, scope)
    return choice(
        [
            f"{maybe('NOT')} EXISTS (SELECT 1 {rows} {linked} {maybe('AND ' + comparison(inner + scope))})",
            f"{one} {maybe('NOT')} IN ({picked} {choice([comparison(inner), linked])})",
            f"{one} {maybe('NOT')} IN (SELECT {aggregate(inner, kind)} {rows} {linked} GROUP BY {column(inner)})",
            f"{one} {maybe('NOT')} IN ({picked} {comparison(inner + scope)} {ordering(1)} {limit()})",
            f"EXISTS (SELECT 1 {rows} {condition(inner + scope, depth - 1)})",
            f"{one} {choice('<=>')} {choice(['ALL', 'ANY'])} ({picked} {comparison(inner)})",
            f"{one} {choice('<=>')} {subquery(scope, kind, depth - 1)}",
        ]
    )


def source(depth: int) -> tuple[Scope, str]:
    """Returns the names of some joined relations, and their FROM and WHERE."""
    scope = [next(ALIASES)]
    text = f"FROM {relation(depth)} {scope[0]}"
    for alias in itertools.islice(ALIASES, choice([0, 0, 0, 1, 1, 2, 3])):
        on = choice([f"{alias}.n = {column(scope)}", f"{alias}.k = {choice(scope)}.{choice('kn')}"])
        if len(scope) == 1:
            alike = f"({alias}.k IS NOT DISTINCT FROM {column(scope)})"
            on = choice([on] * 4 + [link([alias], scope), alike, f"({on} OR {alias}.n < {column(scope)} - 25)"])
        scope.append(alias)
        kind = choice(["", "", "", "LEFT", "LEFT", "RIGHT", "FULL"])
        text += f" {kind} JOIN {relation(depth - 1)} {alias} ON {on} {maybe('AND ' + comparison(scope))}"
    return scope, f"{text} {maybe('WHERE ' + condition(scope, depth + 1))}"


def grouping(keys: list[str]) -> str:
    listed = ", ".join(keys)
    return choice([listed] * 4 + [f"ROLLUP ({listed})", f"CUBE ({listed})", f"GROUPING SETS (({listed}), ({keys[0]}))"])


def ordering(columns: int) -> str:
    return "ORDER BY " + ", ".join(f"{number + 1}{direction()}" for number in sample(range(columns), columns))


def limit() -> str:
    return f"LIMIT {randrange(60)} {maybe(f'OFFSET {randrange(9)}', 0.3)}"


def relation(depth: int) -> str:
    if depth <= 0 or random() < 0.4:
        return choice("aabbccddeff")
    scope, rows = source(depth - 1)
    items = {name: choice([value(scope, kind), column(scope, kind)]) for name, kind in KIND_OF.items()}
    name, form = choice("nnkvsmxdt"), randrange(8)
    if form == 0:
        keys = {name: f"{choice(scope)}.{name}" for name in [*sample("nkvsmxdt", choice([1, 1, 2])), "b"]}
        items = {name: keys.get(name) or aggregate(scope, kind) for name, kind in KIND_OF.items()}
        having = maybe(f"HAVING {aggregate(scope, 'int')} > {randrange(5)}", 0.3)
        rows += f" GROUP BY {grouping(list(keys.values()))} {having}"
    elif form in (1, 2):
        items[name] = window(scope, KIND_OF[name]) if form == 1 else subquery(scope, KIND_OF[name], depth - 1)
    # A sum or a rank would have another type in each engine.
    if form < 3:
        items |= {name: f"CAST({items[name]} AS BIGINT)" for name in "nkv" if "(" in items[name]}
    plain = f"SELECT {'DISTINCT' * (form == 3)} {', '.join(f'{item} AS {name}' for name, item in items.items())} {rows}"
    if form == 6:
        # Its columns are determined by one of them, which tempts an optimizer.
        totals = (f"min({choice(scope)}.{name}) AS {name}" for name in "vsmxdtb")
        return f"(SELECT count(*) AS n, {scope[0]}.k AS k, {', '.join(totals)} {rows} GROUP BY {scope[0]}.k)"
    if form == 4:
        return f"(SELECT * FROM ({plain}) q {ordering(len(items))} {limit()})"
    if form == 5:
        other, table = next(ALIASES), choice("abcdf")
        same = f"SELECT {', '.join(f'{choice(scope)}.{name}' for name in items)} {rows}"
        second = choice([f"SELECT * FROM {table} {other} WHERE {comparison([other])}", same])
        return f"({choice([plain, same])} {choice(['UNION', 'EXCEPT', 'INTERSECT'])} {maybe('ALL')} {second})"
    return f"({plain})"


def query() -> str:
    scope, rows = source(choice([0, 0, 1, 1, 2, 3]))
    kinds = [choice(ORDERED) for _ in range(3)]
    totals = ", ".join(f"{aggregate(scope, kind)} AS a{number}" for number, kind in enumerate(kinds))
    key, values = value(scope, kinds[0]), [value(scope, kind) for kind in [*kinds, "boolean"]]
    some = choice(values[:3])
    values[0] = choice([values[0], window(scope, kinds[0]), subquery(scope, kinds[0], 0)])
    items = ", ".join(f"{item} AS a{number}" for number, item in enumerate(values))
    position = choice(["row_number()", "ntile(3)", f"lag({some})", f"lead({some}, 2)", f"count({some})"])
    frame = maybe("ROWS BETWEEN 2 PRECEDING AND 1 FOLLOWING") * position.startswith("count")
    numbered = f"{some} AS p, {position} OVER (ORDER BY {some}{direction()} {frame}) AS q"
    operator = f"{choice(['UNION', 'EXCEPT', 'INTERSECT'])} {maybe('ALL')}"
    return choice(
        [
            f"SELECT {totals} {rows}",
            f"SELECT {key} AS p, {totals} {rows} GROUP BY 1 {ordering(4)} {maybe(limit())}",
            f"SELECT {maybe('DISTINCT', 0.2)} {items} {rows} {ordering(4)} {maybe(limit())}",
            f"SELECT {column(scope)}, {column(scope)} AS p, count(*) {rows} GROUP BY 1, 2 {ordering(3)}",
            f"SELECT {numbered} {rows} {ordering(2)}",
            f"SELECT {key} AS p {rows} {operator} SELECT {column(['b'], kinds[0])} FROM b {ordering(1)}",
        ]
    )
