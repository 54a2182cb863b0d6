"""Translates one expression, from its leaves up."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from sqlglot import exp

from tieout_engine.sql.coverage import function_name, nondeterministic
from tieout_engine.sql.parser import Declined
from tieout_engine.sql.translation import arithmetic, casts, dates, floats, values
from tieout_engine.sql.translation.context import Context, Engine
from tieout_engine.sql.translation.values import MOMENTS, TEXTS, Family, Value, ValueKind, build
from tieout_engine.text import quoted

_CHANGEABLE = re.compile(
    r"CURRENT_\w+|(CLOCK|STATEMENT|TRANSACTION)_TIMESTAMP|LOCALTIME\w*|NOW|RAND\w*|UUID\w*|NEXTVAL"
)
_ROUNDINGS = {exp.Round: "ROUND", exp.Trunc: "TRUNC", exp.Floor: "FLOOR", exp.Ceil: "CEIL"}
_OPERATORS = {exp.Add: "+", exp.Sub: "-", exp.Mod: "%"}
_RANKS = (exp.RowNumber, exp.Rank, exp.DenseRank)
# These mean the same in every engine, and give this type.
_SAME: dict[type[exp.Expr], ValueKind] = {
    **dict.fromkeys((exp.And, exp.Or, exp.Not, exp.Is, exp.LogicalAnd, exp.LogicalOr), values.BOOLEAN),
    **dict.fromkeys((exp.Count, *_RANKS), values.BIGINT),
    **dict.fromkeys((exp.Ntile, exp.Grouping), values.INTEGER),
    **dict.fromkeys((exp.PercentRank, exp.CumeDist), values.FLOAT),
    **dict.fromkeys((exp.Rollup, exp.Cube, exp.GroupingSets, exp.Star), ValueKind(Family.OTHER)),
    exp.Boolean: values.BOOLEAN,
    exp.Null: ValueKind(Family.NULL),
}
_ON_TEXT: dict[type[exp.Expr], ValueKind] = {
    **dict.fromkeys((exp.Upper, exp.Lower, exp.Trim, exp.Replace, exp.Left, exp.Right, exp.Pad, exp.MD5), values.TEXT),
    **dict.fromkeys((exp.Length, exp.StrPosition), values.INTEGER),
    **dict.fromkeys((exp.StartsWith, exp.EndsWith), values.BOOLEAN),
}
_LISTS = (exp.Group, exp.Rollup, exp.Cube, exp.GroupingSets, exp.Distinct)
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE)
# These are built anew, so a part that is not listed beside `this` and `expression` would be lost.
_PARTS: dict[type[exp.Expr], tuple[str, ...]] = {
    **dict.fromkeys((*_OPERATORS, exp.Mul, exp.Div, exp.SafeDivide, exp.IntDiv, exp.Floor, exp.Ceil), ()),
    **dict.fromkeys((exp.Neg, exp.Abs, exp.Sign, exp.Nullif, exp.Avg, exp.Min, exp.Max, exp.Extract), ()),
    **dict.fromkeys((exp.Year, exp.Quarter, exp.Month, exp.Day, exp.Date, exp.TsOrDsToDate), ()),
    **dict.fromkeys((exp.DateTrunc, exp.TimestampTrunc, exp.DatetimeTrunc, exp.LastDay, exp.Interval), ("unit",)),
    **dict.fromkeys((exp.DateAdd, exp.DateSub, exp.TsOrDsAdd, exp.DateDiff), ("unit",)),
    **dict.fromkeys((exp.Round, exp.Trunc), ("decimals",)),
    **dict.fromkeys((exp.Cast, exp.TryCast), ("to",)),
    exp.In: ("expressions", "query"),
    exp.TimeToStr: ("format",),
    exp.AtTimeZone: ("zone",),
}
_WHITESPACE = "".join(each for each in map(chr, range(0x3001)) if each.isspace() and not "\x1c" <= each <= "\x1f")
_FEW_DECIMALS = 10


@dataclass
class ScalarTranslator:
    context: Context
    # The type of a column, and the types of a subquery's columns once it is translated in place.
    column_kind: Callable[[exp.Column], ValueKind]
    subquery_kinds: Callable[[exp.Expr], list[ValueKind]]

    def translate(self, node: exp.Expr) -> Value:
        """Replaces a node with its translation, and returns that with its type."""
        slot = exp.Null()
        node.replace(slot)
        value = self._value(node, slot.parent)
        if isinstance(node, values.REPEATING):
            self.context.grow(values.size(node))
        elif value.node is not node:
            self.context.grow(values.size(value.node) - values.size(node))
        is_operand = isinstance(slot.parent, exp.Binary | exp.Unary | exp.Predicate)
        is_new = type(value.node) is not type(node) and not isinstance(slot.parent, exp.Paren)
        result = values.parenthesised(value.node) if is_operand and is_new else value.node
        slot.replace(result)
        return Value(result, value.kind)

    def sort(self, order: exp.Expr | None, *, matters: bool = True) -> None:
        """Translates the keys of an ORDER BY. sqlglot writes out where each engine puts NULL."""
        for key in order.expressions if order else ():
            kind = self.translate(key.this).kind
            if matters:
                casts.note_order(kind, self.context)

    def window(self, node: exp.Expr) -> None:
        for key in list(node.args.get("partition_by") or ()):
            self.translate(key)
        self.sort(node.args.get("order"))
        for bound in spec.iter_expressions() if (spec := node.args.get("spec")) else ():
            if not (bound.is_int or isinstance(bound, exp.Interval | exp.Var)):
                raise self.context.untranslated("a window frame whose bound is not a whole number or an interval")

    def _value(self, node: exp.Expr, parent: exp.Expr | None) -> Value:
        if (understood := _PARTS.get(type(node))) is not None and any(
            each.arg_key not in ("this", "expression", *understood) for each in node.iter_expressions()
        ):
            raise self.context.untranslated(f"{function_name(node)} with these arguments")
        if value := self._leaf(node, parent) or self._choice(node) or self._text(node) or self._date(node):
            return value
        is_rounded = _rounds(parent)
        if value := self._number(node, is_rounded) or self._aggregate(node, is_rounded):
            return value
        if kind := _SAME.get(type(node)):
            self._parts(node)
            is_narrow = self.context.engine is Engine.SPARK and isinstance(node, _RANKS)
            return Value(node, values.INTEGER if is_narrow else kind)
        if isinstance(node, exp.CurrentDate | exp.CurrentTimestamp) and not any(node.args.values()):
            return Value(type(node)(), values.DATE if isinstance(node, exp.CurrentDate) else values.INSTANT)
        name = function_name(node)
        if _CHANGEABLE.fullmatch(name):
            raise nondeterministic(name)
        raise self.context.untranslated(name)

    def _parts(self, node: exp.Expr) -> list[Value]:
        return [self.translate(part) for part in list(node.iter_expressions())]

    def _leaf(self, node: exp.Expr, parent: exp.Expr | None) -> Value | None:
        match node:
            case exp.Column() if node.name.startswith("$") and not node.table:
                return self._parameter(node.name[1:])
            case exp.Parameter() | exp.Placeholder():
                return self._parameter(node.name)
            case exp.Column():
                return Value(node, self.column_kind(node))
            case exp.Literal() | exp.RawString() if not node.is_number:
                return Value(exp.Literal.string(node.name), ValueKind(Family.UNTYPED, text=node.name))
            case exp.Literal():
                return self._numeral(node.name)
            case exp.Paren():
                return Value(node, self.translate(node.this).kind)
            case exp.Subquery() | exp.Select() | exp.SetOperation():
                kind, *others = self.subquery_kinds(node)
                return Value(node, ValueKind(Family.OTHER) if others else kind)
            case exp.Exists():
                self.subquery_kinds(node.this)
                return Value(node, values.BOOLEAN)
            case exp.Tuple():
                if not isinstance(parent, _LISTS):  # DuckDB compares rows that hold NULL by other rules
                    raise self.context.untranslated("a row of values in parentheses")
                self._parts(node)
                return Value(node, ValueKind(Family.OTHER))
            case exp.Cast():
                if node.args.get("null_on_text_overflow"):
                    raise self.context.untranslated("TRY_CAST to text of a limited length")
                to, or_null = casts.named_kind(node.to, self.context), isinstance(node, exp.TryCast)
                return casts.cast(self.translate(node.this), to, self.context, or_null=or_null)
        return None

    def _parameter(self, name: str) -> Value:
        if name not in self.context.parameters:
            raise Declined(f"The SQL uses the parameter {quoted(name)}, which the run did not record.")
        return Value(exp.Placeholder(this=name), ValueKind(Family.UNTYPED, text=self.context.parameters[name]))

    def _numeral(self, text: str) -> Value:
        if not (number := values.numeral(text)):
            raise self.context.untranslated(f"the number {quoted(text)}")
        plain, kind = number
        engine = self.context.engine
        is_float = engine is Engine.BIGQUERY or (engine is Engine.SPARK and "e" in text.lower())
        if kind.family is Family.DECIMAL and is_float:
            return Value(build(f"CAST({plain} AS DOUBLE)"), ValueKind(Family.FLOAT, text=plain))
        if kind.family is Family.INTEGER:
            kind = values.INTEGER if int(plain) < 2**31 else values.BIGINT
        return Value(exp.Literal.number(plain), kind)

    def _unify(self, nodes: list[exp.Expr], *, in_order: bool = False, is_choice: bool = False) -> ValueKind:
        given = [self.translate(node) for node in nodes]
        forms, kind = casts.unify(given, self.context, is_choice=is_choice)
        for value, form in zip(given, forms, strict=True):
            if form is not value.node:
                value.node.replace(form)
        if in_order:
            casts.note_order(kind, self.context)
        return kind

    def _unify_with_subquery(self, node: exp.Expr, query: exp.Expr) -> ValueKind:
        """Gives a value and a subquery's column one type. DuckDB would compare them at the lesser scale."""
        value, column = self.translate(node), Value(exp.column("c0"), self.subquery_kinds(query)[0])
        (form, listed), kind = casts.unify([value, column], self.context, is_choice=False)
        value.node.replace(form)
        if listed is not column.node:
            values.select_over(query.unnest() if isinstance(query, exp.Subquery) else query, [listed])
        return kind

    def _choice(self, node: exp.Expr) -> Value | None:
        """Translates a comparison, or whatever picks one of several values. Returns None for any other node."""
        match node:
            case _ if isinstance(node, _COMPARISONS) and _is_quantified(node.expression):
                kind = self._unify_with_subquery(node.this, node.expression.this)
                if not isinstance(node, exp.EQ | exp.NEQ):
                    casts.note_order(kind, self.context)
            case _ if isinstance(node, _COMPARISONS) and self.context.has_nan:
                if self._unify([node.this, node.expression]).family is Family.FLOAT:
                    return Value(floats.with_nan_unordered(node), values.BOOLEAN)
            case exp.EQ() | exp.NEQ() | exp.NullSafeEQ() | exp.NullSafeNEQ():
                self._unify([node.left, node.right])
            case exp.GT() | exp.GTE() | exp.LT() | exp.LTE() | exp.Between():
                self._unify(list(node.iter_expressions()), in_order=True)
            case exp.In() if node.args.get("query"):
                self._unify_with_subquery(node.this, node.args["query"])
            case exp.In():
                self._unify([node.this, *node.expressions], is_choice=len(node.expressions) > 1)
            case exp.Case():
                tests = [branch.this for branch in node.args["ifs"]]
                for together in [[node.this, *tests]] if node.this else [[test] for test in tests]:
                    self._unify(together)
                results = [*(branch.args["true"] for branch in node.args["ifs"]), node.args.get("default")]
                return Value(node, self._unify([each for each in results if each], is_choice=True))
            case exp.If():
                self.translate(node.this)
                return Value(node, self._unify([node.args[name] for name in ("true", "false") if node.args.get(name)]))
            case exp.Coalesce() | exp.Greatest() | exp.Least():  # sqlglot knows which engines pass over NULL
                in_order = not isinstance(node, exp.Coalesce)
                return Value(node, self._unify([node.this, *node.expressions], in_order=in_order, is_choice=True))
            case exp.Nullif():
                first, second = self._parts(node)
                (a, b), kind = casts.unify([first, second], self.context, is_choice=False)
                if first.family is kind.family and first.kind.scale == kind.scale:
                    kind = first.kind
                return Value(build("NULLIF(a, b)", a=a, b=b), kind)
            case _:
                return None
        return Value(node, values.BOOLEAN)

    def _number(self, node: exp.Expr, is_rounded: bool) -> Value | None:
        context = self.context
        match node:
            case exp.Add() | exp.Sub() | exp.Mod():
                a, b = self.translate(node.this), self.translate(node.expression)
                is_time = {a.family, b.family} & {*MOMENTS, Family.INTERVAL}
                return (dates.shift if is_time else arithmetic.add)(_OPERATORS[type(node)], a, b, context)
            case exp.Mul():
                return arithmetic.multiply(self.translate(node.this), self.translate(node.expression), context)
            case exp.Div() | exp.SafeDivide():
                or_null = isinstance(node, exp.SafeDivide) or bool(node.args.get("safe"))
                a, b = self.translate(node.this), self.translate(node.expression)
                return arithmetic.divide(a, b, context, or_null=or_null, is_rounded=is_rounded)
            case exp.IntDiv():
                return arithmetic.divide_whole(self.translate(node.this), self.translate(node.expression), context)
            case exp.Neg():
                x = casts.as_number(self.translate(node.this), context)
                return Value(build("-x", x=x), replace(x.kind, text=x.kind.text and f"-{x.kind.text}"))
            case exp.Abs():
                x = casts.as_number(self.translate(node.this), context)
                return Value(build("ABS(x)", x=x), replace(x.kind, text=""))
            case exp.Sign():
                return arithmetic.sign(self.translate(node.this), context)
            case exp.Round() | exp.Trunc() | exp.Floor() | exp.Ceil():
                decimals = node.args.get("decimals")
                if decimals and not decimals.is_int:
                    raise context.untranslated("rounding to a number of decimals that is not written out")
                x = self.translate(node.this)
                return arithmetic.rounded(_ROUNDINGS[type(node)], x, decimals.to_py() if decimals else None, context)
        return None

    def _aggregate(self, whole: exp.Expr, is_rounded: bool) -> Value | None:
        """Translates an aggregate or a window function, together with its FILTER and its OVER."""
        node = whole
        while isinstance(node, exp.Window | exp.Filter | exp.IgnoreNulls):
            if isinstance(node, exp.Window):
                self.window(node)
            elif isinstance(node, exp.Filter):
                self.translate(node.expression.this)
            node = node.this
        match node:
            case exp.Sum() | exp.Avg():
                x = self.translate(node.this.expressions[0] if isinstance(node.this, exp.Distinct) else node.this)
                number = casts.as_number(x, self.context)
                x.node.replace(number.node)
                if isinstance(node, exp.Sum):
                    kind = arithmetic.sum_kind(number.kind, self.context)
                    return Value(build("CAST(x AS REAL)", x=whole) if kind == values.SINGLE else whole, kind)
                if not arithmetic.averages_exactly(number.kind, self.context):
                    return Value(whole, values.FLOAT)
                total, count = (_with_function(whole, function(this=node.this)) for function in (exp.Sum, exp.Count))
                return arithmetic.average(total, count, number.kind, self.context, is_rounded=is_rounded)
            case exp.CountIf() if not isinstance(node.this, exp.Distinct):  # DuckDB's gives NULL for no rows
                counted = build("COUNT(CASE WHEN x THEN 1 END)", x=self.translate(node.this))
                return Value(_with_function(whole, counted), values.BIGINT)
            case exp.Min() | exp.Max():
                return Value(whole, self._unify([node.this], in_order=True))
            case exp.Lag() | exp.Lead() | exp.FirstValue() | exp.LastValue():
                if offset := node.args.get("offset"):
                    self.translate(offset)
                given = [each for each in (node.this, node.args.get("default")) if each]
                return Value(whole, self._unify(given, is_choice=True))
            case exp.Distinct() if len(node.expressions) == 1:
                return Value(whole, self.translate(node.expressions[0]).kind)
        return None if node is whole else Value(whole, self.translate(node).kind)

    def _text(self, node: exp.Expr) -> Value | None:
        context = self.context
        match node:
            case exp.DPipe() | exp.Concat() | exp.ConcatWs():  # sqlglot knows which engines pass over NULL
                for part in self._parts(node):
                    if part.family is Family.BOOLEAN and not isinstance(node, exp.DPipe):
                        raise context.untranslated("a boolean in CONCAT")  # PostgreSQL writes it as one letter there
                    if part.family not in TEXTS:
                        part.node.replace(casts.cast(part, values.TEXT, context).node)
                return Value(node, values.TEXT)
            case exp.Escape() if isinstance(node.this, exp.Like | exp.ILike):
                self._parts(node.this)
                return Value(node, values.BOOLEAN)
            case exp.Like() | exp.ILike():
                self._parts(node)
                is_plain = node.expression.is_string and "\\" not in node.expression.name
                if is_plain or context.engine is Engine.SNOWFLAKE:
                    return Value(node, values.BOOLEAN)
                return Value(exp.Escape(this=node, expression=exp.Literal.string("\\")), values.BOOLEAN)
            case exp.Substring():
                bounds = [node.args.get("start"), node.args.get("length") or exp.Literal.number(1)]
                if not all(map(_is_positive, bounds)):
                    raise context.untranslated("SUBSTRING with bounds that are not positive numbers, written out")
                self._parts(node)
                return Value(node, values.TEXT)
            case exp.StrPosition() if (start := node.args.get("position")) and not _is_positive(start):
                raise context.untranslated("a search from a position that is not a positive number, written out")
        if not (kind := _ON_TEXT.get(type(node))):
            return None
        if self._parts(node)[0].family not in {*TEXTS, Family.INTEGER}:
            raise context.untranslated(f"{function_name(node)} on something other than text")
        if isinstance(node, exp.Trim) and not node.expression:  # DuckDB takes off every kind of space, and no tab
            node.set("expression", exp.Literal.string(_WHITESPACE if context.engine is Engine.BIGQUERY else " "))
        if isinstance(node, exp.Upper) and context.engine in (Engine.SPARK, Engine.BIGQUERY):
            node.set("this", build("REPLACE(x, 'ß', 'SS')", x=node.this))
        if isinstance(node, exp.Upper | exp.Lower):
            context.doubt("the case of letters outside ASCII follows the database's locale")
        return Value(node, kind)

    def _date(self, node: exp.Expr) -> Value | None:
        context, unit = self.context, _unit_of(node)
        match node:
            case exp.Interval():
                return dates.interval(node.this, unit, context)
            case exp.Extract():
                as_float = bool(node.args.get("date_part"))
                return dates.date_part(self.translate(node.expression), node.name, context, as_float=as_float)
            case exp.Year() | exp.Quarter() | exp.Month() | exp.Day():
                return dates.date_part(self.translate(node.this), node.key, context)
            case exp.DateTrunc() | exp.TimestampTrunc() | exp.DatetimeTrunc():
                to_date = isinstance(node, exp.DateTrunc) and context.engine is Engine.SPARK
                return dates.date_trunc(self.translate(node.this), unit, context, to_date=to_date)
            case exp.DateAdd() | exp.DateSub() | exp.TsOrDsAdd():
                moment, count = self.translate(node.this), self.translate(node.expression)
                if isinstance(node, exp.TsOrDsAdd):
                    moment = casts.cast(moment, values.DATE, context)
                sign = "-" if isinstance(node, exp.DateSub) else "+"
                return dates.date_add(moment, count, unit or "DAY", sign, context)
            case exp.DateDiff():
                return dates.date_diff(self.translate(node.this), self.translate(node.expression), unit, context)
            case exp.LastDay():
                return dates.last_day(self.translate(node.this), unit, context)
            case exp.Date() | exp.TsOrDsToDate():
                return casts.cast(self.translate(node.this), values.DATE, context, or_null=bool(node.args.get("safe")))
            case exp.TimeToStr():
                return dates.format_date(self.translate(node.this), node.args["format"], context)
            case exp.AtTimeZone() if context.engine is Engine.POSTGRESQL:
                return dates.at_time_zone(self.translate(node.this), self.translate(node.args["zone"]), context)
        return None


def _unit_of(node: exp.Expr) -> str:
    """Returns a date's unit. One with parts of its own, such as WEEK(MONDAY), is spelled out, and so is declined."""
    unit = node.args.get("unit")
    return "" if unit is None else unit.name if isinstance(unit, exp.Var | exp.Literal) else unit.sql("bigquery")


def _is_positive(node: exp.Expr | None) -> bool:
    return node is not None and node.is_int and int(node.to_py()) > 0


def _is_quantified(node: exp.Expr) -> bool:
    return isinstance(node, exp.Any | exp.All) and isinstance(node.this, exp.Query)


def _with_function(whole: exp.Expr, function: exp.Expr) -> exp.Expr:
    """Returns a copy of an aggregate, with its FILTER and OVER, that calls another function."""
    if isinstance(whole, exp.AggFunc):
        return function.copy()
    copy = whole.copy()
    copy.set("this", _with_function(whole.this, function))
    return copy


def _rounds(parent: exp.Expr | None) -> bool:
    """Returns whether a node rounds its operand to a few decimals."""
    while isinstance(parent, exp.Paren):
        parent = parent.parent
    if isinstance(parent, exp.Cast) and parent.to.is_type("decimal") and parent.to.expressions:
        return all(size.name.isdecimal() and int(size.name) <= _FEW_DECIMALS for size in parent.to.expressions[1:])
    if not isinstance(parent, exp.Round):
        return False
    decimals = parent.args.get("decimals")
    return not decimals or (decimals.is_int and decimals.to_py() <= _FEW_DECIMALS)
