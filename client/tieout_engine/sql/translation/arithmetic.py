"""Translates each engine's arithmetic: how many decimals a result has, and how it is rounded to them."""

from dataclasses import replace

from sqlglot import exp

from tieout_engine.sql.translation import floats, values
from tieout_engine.sql.translation.casts import as_number, literals_as_exact
from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.values import MAX_DIGITS, Family, Value, ValueKind, as_decimal, build

BIGQUERY_SCALE = 9
# The decimals kept of a PostgreSQL quotient. It has more only when it is below about 0.0001.
QUOTIENT_SCALE = 20
_NARROW = 18


def add(operator: str, left: Value, right: Value, context: Context) -> Value:
    """Translates an addition, a subtraction or a remainder."""
    a, b = _operands(left, right, context)
    if operator == "%" and context.engine is Engine.SPARK:
        b = _unless_zero(b)
    node = build(f"a {operator} b", a=a, b=b)
    if plain := _plain_kind(a, b):
        return Value(node, plain)
    scale = max(a.kind.scale, b.kind.scale)
    precision = max(a.kind.whole_digits, b.kind.whole_digits) + scale + 1
    if operator == "%" and context.engine is Engine.SPARK:
        precision = min(a.kind.whole_digits, b.kind.whole_digits) + scale
    if operator == "%" and a.kind.scale != b.kind.scale:
        node = build("a % b", a=as_decimal(a, scale), b=as_decimal(b, scale))  # or it may be done in floating point
    return _fitted(node, _decimal(precision, scale, a, b), context)


def multiply(left: Value, right: Value, context: Context) -> Value:
    a, b = _operands(left, right, context)
    if plain := _plain_kind(a, b):
        is_narrow = plain.family is Family.INTEGER and context.engine in (Engine.SNOWFLAKE, Engine.BIGQUERY)
        return Value(build("CAST(a AS BIGINT) * b" if is_narrow else "a * b", a=a, b=b), plain)
    kind = _decimal(a.kind.precision + b.kind.precision + 1, a.kind.scale + b.kind.scale, a, b)
    if kind.scale > MAX_DIGITS:
        raise values.too_wide()
    # DuckDB keeps the product of two narrow decimals narrow, and overflows.
    node = build("a * b", a=a, b=as_decimal(b, b.kind.scale) if kind.precision > _NARROW else b)
    if context.engine is Engine.SNOWFLAKE:
        return _limit_scale(node, kind, max(a.kind.scale, b.kind.scale, 12))
    if context.engine is Engine.BIGQUERY:
        _refuse_bignumeric(a, b, context)
        return _limit_scale(node, kind, BIGQUERY_SCALE)
    return _fitted(node, kind, context)


def divide(left: Value, right: Value, context: Context, *, or_null: bool = False, is_rounded: bool = False) -> Value:
    """Translates a division. `is_rounded` says that only the quotient's first few decimals are used."""
    a, b = _operands(left, right, context)
    if (engine := context.engine) is Engine.SPARK:
        a, b = floats.as_double(a), floats.as_double(b)
    plain = _plain_kind(a, b)
    if or_null:
        b = _unless_zero(b)
    if plain and plain.family is Family.INTEGER and engine is Engine.POSTGRESQL:
        return Value(build("a // b", a=a, b=b), plain)
    if plain and (plain.family is Family.FLOAT or engine is not Engine.SNOWFLAKE):
        if or_null or (b.node.is_number and b.node.to_py()):
            return Value(build("a / b", a=a, b=b), values.FLOAT)
        # DuckDB would go on with infinity, where the original run could only have failed.
        checked = "a / CASE WHEN b = 0 AND a IS NOT NULL THEN ERROR('division by zero') ELSE b END"
        return Value(build(checked, a=a, b=b), values.FLOAT)
    if engine is Engine.POSTGRESQL:
        return _postgresql_quotient(a, b, context, is_rounded)
    if engine is Engine.SPARK:
        scale = max(6, a.kind.scale + b.kind.precision + 1)
        kind = _spark_decimal(ValueKind(Family.DECIMAL, a.kind.whole_digits + b.kind.scale + scale, scale))
    elif engine is Engine.SNOWFLAKE:
        kind = ValueKind(Family.DECIMAL, MAX_DIGITS, max(a.kind.scale, min(a.kind.scale + 6, 12)))
    else:
        _refuse_bignumeric(a, b, context)
        kind = ValueKind(Family.DECIMAL, MAX_DIGITS, BIGQUERY_SCALE)
    return Value(_quotient(a, b, kind.scale, kind.scale), kind)


def divide_whole(left: Value, right: Value, context: Context) -> Value:
    a, b = _operands(left, right, context)
    if a.kind.scale or b.kind.scale or Family.FLOAT in (a.family, b.family):
        raise context.untranslated("DIV on numbers with fractions")
    a_whole, b_whole = (v if v.family is Family.INTEGER else build("CAST(x AS HUGEINT)", x=v) for v in (a, b))
    return Value(build("a // b", a=a_whole, b=b_whole), values.BIGINT)


def sum_kind(of: ValueKind, context: Context) -> ValueKind:
    if of.family is Family.FLOAT:
        return of if context.engine is Engine.POSTGRESQL else values.FLOAT
    # In PostgreSQL a sum of bigints is a numeric, which then divides as one.
    if of.family is Family.INTEGER and not (context.engine is Engine.POSTGRESQL and of.precision > 10):
        return values.BIGINT
    return replace(of, family=Family.DECIMAL, precision=min(of.precision + 10, MAX_DIGITS))


def averages_exactly(of: ValueKind, context: Context) -> bool:
    whole_too = context.engine in (Engine.POSTGRESQL, Engine.SNOWFLAKE)
    return of.family is Family.DECIMAL or (of.family is Family.INTEGER and whole_too)


def average(total: exp.Expr, count: exp.Expr, of: ValueKind, context: Context, *, is_rounded: bool) -> Value:
    """Translates AVG as an exact division of a total by a count, since DuckDB's own is floating point."""
    a, b = Value(total, replace(of, family=Family.DECIMAL, precision=MAX_DIGITS)), Value(count, values.BIGINT)
    if context.engine is not Engine.SPARK:
        return divide(a, b, context, is_rounded=is_rounded)
    kind = ValueKind(Family.DECIMAL, min(of.precision + 4, MAX_DIGITS), of.scale + 4)
    return Value(_quotient(a, b, kind.scale, kind.scale), kind)


def rounded(function: str, value: Value, decimals: int | None, context: Context) -> Value:
    """Translates ROUND, TRUNC, FLOOR or CEIL."""
    x, engine = as_number(value, context), context.engine
    arguments = "x" if decimals is None else f"x, {decimals}"
    if x.family is Family.INTEGER:
        if engine is Engine.BIGQUERY or (engine is Engine.POSTGRESQL and decimals is None):
            return Value(build(f"{function}({arguments})", x=build("CAST(x AS DOUBLE)", x=x)), values.FLOAT)
        if engine is Engine.SPARK:
            node = build(f"CAST({function}({arguments}) AS BIGINT)", x=as_decimal(x, 0))
            return Value(node, x.kind if function == "ROUND" else values.BIGINT)
        x = Value(as_decimal(x, 0), replace(x.kind, family=Family.DECIMAL))
    elif x.family is Family.FLOAT:
        if decimals is not None and (engine is Engine.POSTGRESQL or (decimals and function != "ROUND")):
            raise context.untranslated(f"{function} to decimals on a floating-point number")
        context.doubt(floats.ROUNDED)
        node = floats.rounded(x, decimals or 0, context) if function == "ROUND" else build(f"{function}(x)", x=x)
        if engine is Engine.SPARK and function != "ROUND":
            return Value(build("CAST(x AS BIGINT)", x=node), values.BIGINT)
        return Value(node, values.FLOAT)
    scale = max(decimals or 0, 0)
    # A carry needs room for one more digit, which DuckDB does not make.
    is_narrow = x.kind.precision < MAX_DIGITS and (decimals or 0) < 0
    node = build(f"{function}({arguments})", x=as_decimal(x, x.kind.scale) if is_narrow else x)
    if scale > x.kind.scale and engine is Engine.POSTGRESQL:
        node = as_decimal(node, scale)
    else:
        scale = min(scale, x.kind.scale)
    return Value(node, ValueKind(Family.DECIMAL, min(x.kind.whole_digits + 1 + scale, MAX_DIGITS), scale))


def sign(value: Value, context: Context) -> Value:
    x, engine = as_number(value, context), context.engine
    if x.family is Family.DECIMAL and engine is not Engine.SPARK:
        return Value(build("CAST(SIGN(x) AS DECIMAL(1, 0))", x=x), ValueKind(Family.DECIMAL, 1))
    if x.family is Family.INTEGER and engine in (Engine.SNOWFLAKE, Engine.BIGQUERY):
        return Value(build("CAST(SIGN(x) AS BIGINT)", x=x), values.BIGINT)
    return Value(build("CAST(SIGN(x) AS DOUBLE)", x=x), values.FLOAT)


def _operands(left: Value, right: Value, context: Context) -> list[Value]:
    def operand(value: Value, other: Value) -> Value:
        number = as_number(value, context)
        if value.node.is_string and context.engine is Engine.SPARK:
            return Value(build("CAST(x AS DOUBLE)", x=value), values.FLOAT)
        if other.family is Family.DECIMAL and (literal := value.node.unnest()).is_int:  # it takes only its own digits
            return Value(number.node, replace(number.kind, precision=len(str(abs(literal.to_py())))))
        return number

    return literals_as_exact(floats.widened([operand(left, right), operand(right, left)], context), context)


def _unless_zero(divisor: Value) -> Value:
    return Value(build("NULLIF(b, 0)", b=divisor), divisor.kind)


def _plain_kind(a: Value, b: Value) -> ValueKind | None:
    """Returns the type of a result of arithmetic on two values, or None if that is a decimal."""
    if Family.FLOAT in (a.family, b.family):
        return ValueKind(Family.FLOAT, min(each.kind.precision for each in (a, b) if each.family is Family.FLOAT))
    if a.family is b.family is Family.INTEGER:
        return ValueKind(Family.INTEGER, max(a.kind.precision, b.kind.precision, values.INTEGER.precision))
    return None


def _decimal(precision: int, scale: int, a: Value, b: Value) -> ValueKind:
    return ValueKind(Family.DECIMAL, precision, scale, a.kind.scale_varies or b.kind.scale_varies)


def _fitted(node: exp.Expr, kind: ValueKind, context: Context) -> Value:
    return _limit_scale(node, kind, _spark_decimal(kind).scale if context.engine is Engine.SPARK else kind.scale)


def _limit_scale(node: exp.Expr, kind: ValueKind, most_decimals: int) -> Value:
    scale = min(kind.scale, most_decimals)
    node = build(f"ROUND(x, {scale})", x=node) if scale < kind.scale else node
    return Value(node, replace(kind, precision=min(kind.precision, MAX_DIGITS), scale=scale))


def _spark_decimal(kind: ValueKind) -> ValueKind:
    """Returns a decimal type as Spark limits it, giving up decimals, down to six, to stay within 38 digits."""
    if kind.precision <= MAX_DIGITS:
        return kind
    return ValueKind(Family.DECIMAL, MAX_DIGITS, max(MAX_DIGITS - kind.whole_digits, min(kind.scale, 6)))


def _refuse_bignumeric(a: Value, b: Value, context: Context) -> None:
    if max(a.kind.scale, b.kind.scale) > BIGQUERY_SCALE:
        raise context.untranslated("arithmetic on BIGNUMERIC")


def _postgresql_quotient(a: Value, b: Value, context: Context, is_rounded: bool) -> Value:
    """Divides as PostgreSQL does, choosing each quotient's scale from its operands' leading digits in base 10,000."""
    least = max(a.kind.scale, b.kind.scale)
    kind = ValueKind(Family.DECIMAL, MAX_DIGITS, QUOTIENT_SCALE, scale_varies=True)
    if least > 4 and (a.kind.scale_varies or b.kind.scale_varies):
        context.doubt("a quotient's last digits follow its operands' own scales, which the replay does not keep")
    if not is_rounded or least >= QUOTIENT_SCALE:
        context.doubt(f"a quotient is kept to {QUOTIENT_SCALE} decimals, and PostgreSQL can give a small one more")
    if least >= QUOTIENT_SCALE:
        return Value(as_decimal(_half_even(a, b, QUOTIENT_SCALE), QUOTIENT_SCALE), kind)

    padded = least + -least % 4
    digits = [build("LTRIM(REPLACE(CAST(ABS(x) AS TEXT), '.', ''), '0')", x=as_decimal(x, padded)) for x in (a, b)]
    groups, first = "(LENGTH({0}) + 3) // 4", "LPAD(LEFT({0}, (LENGTH({0}) + 3) % 4 + 1), 4, '0')"
    weight = f"{groups.format('a')} - {groups.format('b')} - CAST({first.format('a')} <= {first.format('b')} AS INT)"
    scales = sorted({max(scale, least) for scale in range(0, QUOTIENT_SCALE + 1, 4)})
    chosen = build(f"LEAST(GREATEST(16 - 4 * ({weight}), {least}), {QUOTIENT_SCALE})", a=digits[0], b=digits[1])
    choice = exp.Case(this=chosen, default=_quotient(a, b, scales.pop(), QUOTIENT_SCALE))
    for scale in scales:
        choice.when(exp.Literal.number(scale), _quotient(a, b, scale, QUOTIENT_SCALE), copy=False)
    return Value(choice, kind)


def _quotient(a: Value, b: Value, scale: int, held_at: int) -> exp.Expr:
    """Returns a quotient at `scale`, with halves away from zero. `decimal_division` rounds them to even."""
    longer = _half_even(a, b, scale + 1)
    # A half is exact with one more decimal, and ROUND then takes it the right way.
    exact = build(f"ROUND(q, {scale})", q=longer)
    return build(
        "CASE WHEN longer * b = a THEN exact ELSE nearest END",
        a=a,
        b=b,
        longer=longer,
        exact=as_decimal(exact, held_at),
        nearest=as_decimal(_half_even(a, b, scale), held_at),
    )


def _half_even(a: Value, b: Value, scale: int) -> exp.Expr:
    # The dividend's type decides whether DuckDB finds room for the quotient. One that is too large for it is an error.
    whole_digits = MAX_DIGITS - b.kind.scale - scale
    if whole_digits < 1:
        raise values.too_wide()
    dividend = as_decimal(a, a.kind.scale, min(whole_digits + a.kind.scale, MAX_DIGITS))
    return build(f"DECIMAL_DIVISION(a, b, {scale})", a=dividend, b=b if b.kind.scale else as_decimal(b, 0))
