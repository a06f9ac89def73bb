"""dbt's metrics as series. Each is described after those that it is made of."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from flowkb.connectors.drafts.dbt.expressions import Reference, Written, condition, name_text, parsed, written
from flowkb.connectors.drafts.dbt.manifest import Entry, Manifest, Measure, NotCoveredError
from flowkb.connectors.drafts.dbt.models import FieldType, Models, ModelSource, checked_name
from flowkb.kb.catalogue.values import misfit
from flowkb.kb.dictionary.lookup import Dictionary
from flowkb.kb.dictionary.model import AGGREGATE, ANALYTIC
from flowkb.kb.expressions.model import Call, Constant, Term, names_in, walk
from flowkb.relational.expressions.periods import DATE_PARTS, GRAINS, is_finer, read_length
from flowkb.relational.expressions.terms import call, formula

#: Each of dbt's aggregations but `percentile`. Its counts are null where there are no rows, as sums are.
_AGGREGATES = {
    "sum": "SUM($1)",
    "min": "MIN($1)",
    "max": "MAX($1)",
    "average": "AVG($1)",
    "median": "MEDIAN($1)",
    "count_distinct": "COUNT_DISTINCT($1)",
    "count": "SUM(IF($1 IS NULL, 0, 1))",
    "sum_boolean": "SUM(IF($1, 1, 0))",
}
_RATIO = "CAST(numerator AS double) / NULLIF(CAST(denominator AS double), 0)"
#: How deep metrics may be made of others. Registering allows as many.
_DEEPEST = 18


@dataclass
class DraftSeries:
    name: str
    expression: Written
    conditions: list[str] = field(default_factory=list)
    #: Its other statements. A setting is a text, a flag, or the local name of a type or of a series.
    texts: dict[str, list[str]] = field(default_factory=dict)
    types: dict[str, list[str]] = field(default_factory=dict)
    after: str = ""
    fill: str = ""
    every_period: bool = False
    label: str = ""
    description: str = ""


class Metrics:
    """`left_out` has a sentence for each metric that could not be described."""

    def __init__(self, manifest: Manifest, models: Models, dictionary: Dictionary) -> None:
        self.series: dict[str, DraftSeries] = {}
        self.left_out: list[str] = []
        self._manifest = manifest
        self._models = models
        self._dictionary = dictionary
        self._failed: set[str] = set()
        #: The metrics that are being described, outermost first.
        self._open: list[str] = []
        for name in manifest.metrics:
            self._add(name)

    def _add(self, name: str) -> None:
        if name.lower() in self.series or name in self._failed:
            return
        metric = self._manifest.metrics[name]
        self._open.append(name)
        try:
            series = self._described(metric)
        except NotCoveredError as error:
            self._failed.add(name)
            self.left_out.append(f"The metric {name} is left out, since {error}.")
        else:
            series.label, series.description = metric.text("label"), metric.text("description")
            if (grain := metric.text("time_granularity").lower()) in GRAINS:
                series.texts["grain"] = [grain]
            self.series[series.name] = series
        finally:
            self._open.pop()

    def _needed(self, name: str) -> DraftSeries:
        """The series of a metric that another is made of."""
        if name in self._open or len(self._open) > _DEEPEST:
            raise NotCoveredError(f"it leads back to itself through {name}, or through too many others")
        if name not in self._manifest.metrics:
            raise NotCoveredError(f"there is no metric {name}")
        self._add(name)
        if name in self._failed:
            raise NotCoveredError(f"it needs {name}")
        return self.series[name.lower()]

    def _described(self, metric: Entry) -> DraftSeries:
        name = checked_name(metric)
        settings = metric.entry("type_params")
        match metric.name("type").lower():
            case "simple":
                return self._of_measure(name, self._manifest.measure_of(metric))
            case "ratio":
                inputs = {side: settings.entry(side) for side in ("numerator", "denominator")}
                return self._derived(name, _RATIO, inputs, metric.filters())
            case "derived":
                inputs = {(given.text("alias") or given.name()).lower(): given for given in settings.entries("metrics")}
                return self._derived(name, settings.name("expr"), inputs, metric.filters())
            case "cumulative":
                return self._cumulative(name, metric)
            case "conversion":
                return self._conversion(name, settings.entry("conversion_type_params"), metric.filters())
            case other:
                raise NotCoveredError(f"it is of the type {other}")

    # Series of totals

    def _of_measure(self, name: str, measure: Measure) -> DraftSeries:
        source = self._models.sources.get(measure.model)
        if source is None:
            raise NotCoveredError(f"it needs the model {measure.model}")
        aggregation = measure.aggregation
        column = partial(self._models.column, source)
        value = parsed(measure.expression)
        counts_true_values = aggregation.text("agg").lower() == "sum_boolean"
        if counts_true_values and written(self._dictionary, value, column).data_type == "integer":
            # DuckDB and SQLite take any number but 0 for true.
            value = call("<>", value, 0)
        expression = written(self._dictionary, _total(aggregation, value), column)
        series = DraftSeries(name, expression, self._conditions(measure.filters))
        series.types["time"] = [self._time(source, aggregation.text("agg_time_dimension") or source.default_time)]
        series.fill = _number(measure.fill)
        series.every_period = measure.every_period

        if aggregation.has("non_additive_dimension"):
            snapshot = aggregation.entry("non_additive_dimension")
            setting = "last" if snapshot.text("window_choice").lower() == "max" else "first"
            series.types[setting] = [self._time(source, snapshot.name())]
            series.types["forEach"] = [_entity(source, entity) for entity in snapshot.texts("window_groupings")]
        return series

    def _time(self, source: ModelSource, dimension: str) -> str:
        name = source.dimensions.get(dimension.lower())
        if name is None or not self._models.types[name].grain:
            raise NotCoveredError(f"{source.name} has no time dimension {dimension}".strip())
        return name

    def _input_measure(self, metric_reference: Entry, measure_reference: Entry) -> Measure:
        """The measure that a cumulative or a conversion metric takes, through a simple metric or directly."""
        if not metric_reference.has("name"):
            return self._manifest.named_measure(measure_reference)
        metric = self._manifest.metrics.get(metric_reference.name())
        if metric is None:
            raise NotCoveredError(f"there is no metric {metric_reference.name()}")
        measure = self._manifest.measure_of(metric)
        return measure._replace(filters=[*measure.filters, *metric_reference.filters()])

    def _cumulative(self, name: str, metric: Entry) -> DraftSeries:
        settings = metric.entry("type_params")
        cumulative = settings.entry("cumulative_type_params")
        measure = self._input_measure(cumulative.entry("metric"), settings.entry("measure"))
        if measure.aggregation.has("non_additive_dimension"):
            raise NotCoveredError("it accumulates a measure that is not additive")
        fill = measure.fill or settings.text("fill_nulls_with")
        series = self._of_measure(name, measure._replace(filters=[*measure.filters, *metric.filters()], fill=fill))

        window = "all"
        for holder in (settings, cumulative):
            if holder.has("window"):
                window = _length(holder.entry("window"))
            elif holder.has("grain_to_date"):
                window = f"{_standard_grain(holder.text('grain_to_date'))} to date"
        series.texts["window"] = [window]
        if (period_value := cumulative.text("period_agg").lower()) in ("last", "average"):
            series.texts["periodValue"] = [period_value]
        return series

    def _conversion(self, name: str, settings: Entry, filters: list[str]) -> DraftSeries:
        """The metric, after two series that it is made of: the base events, and the conversions that follow one."""
        base = self._input_measure(settings.entry("base_metric"), settings.entry("base_measure"))
        converting = self._input_measure(settings.entry("conversion_metric"), settings.entry("conversion_measure"))
        earlier = self._of_measure(f"{name}_base", base)
        later = self._of_measure(f"{name}_conversions", converting)
        if "forEach" in earlier.types or "forEach" in later.types:
            raise NotCoveredError("one of its measures is not additive")
        if taken := {earlier.name, later.name} & self._manifest.metrics.keys():
            raise NotCoveredError(f"another metric has the name {min(taken)}, which it needs")

        pairs = [(settings.name("entity"), settings.name("entity"))]
        for constant in settings.entries("constant_properties"):
            pairs.append((constant.name("base_property"), constant.name("conversion_property")))
        sources = self._models.sources
        later.texts["match"] = []
        for of_base, own in pairs:
            sides = dict.fromkeys([_field(sources[base.model], of_base), _field(sources[converting.model], own)])
            later.texts["match"].append(" = ".join(map(name_text, sides)))
        if settings.has("window"):
            later.texts["window"] = [_length(settings.entry("window"))]
        later.after = earlier.name

        conditions = self._conditions(filters)
        self.series.update({earlier.name: earlier, later.name: later})
        sql = "numerator" if settings.text("calculation").lower() == "conversions" else _RATIO
        sides_of_ratio = {"numerator": _as_input(later), "denominator": _as_input(earlier)}
        return DraftSeries(name, written(self._dictionary, parsed(sql), sides_of_ratio.__getitem__), conditions)

    # Series of series

    def _derived(self, name: str, sql: str, inputs: dict[str, Entry], filters: list[str]) -> DraftSeries:
        def meaning_of(alias: str) -> Written:
            if alias.lower() not in inputs:
                raise NotCoveredError(f"its expression names {alias}, which is not one of its metrics")
            return self._input(inputs[alias.lower()])

        term = parsed(sql)
        if unused := inputs.keys() - {alias.lower() for alias in names_in(term)}:
            raise NotCoveredError(f"it takes the groups of {min(unused)}, and its expression does not name that")
        if not inputs or _has_aggregate(self._dictionary, term):
            raise NotCoveredError("its expression uses something other than metrics")
        return DraftSeries(name, written(self._dictionary, term, meaning_of), self._conditions(filters))

    def _input(self, given: Entry) -> Written:
        text, data_type = _as_input(self._needed(given.name()))
        if given.has("offset_window"):
            text = f"earlier({text}, '{self._offset(given.entry('offset_window'))}')"
        elif given.has("offset_to_grain"):
            text = f"earlier({text}, 'start of {_standard_grain(given.text('offset_to_grain'))}')"
        for tested in self._conditions(given.filters()):
            text += f" FILTER (WHERE {tested})"
        return Written(text, data_type)

    def _offset(self, window: Entry) -> str:
        count, period = window.name("count"), window.name("granularity").lower()
        is_custom = period in self._models.periods and count.isdecimal() and len(count) < 7
        return f"{count} {period}" if is_custom else _length(window)

    # Conditions

    def _conditions(self, templates: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(condition(self._dictionary, template, self._referred) for template in templates))

    def _referred(self, reference: Reference) -> Written:
        if reference.for_each is None:
            return Written(name_text(reference.name), self._data_type_of(reference.name))
        if len(reference.for_each) != 1:
            raise NotCoveredError(f"its filter takes {reference.name} by other than one entity")
        text, data_type = _as_input(self._needed(reference.name))
        key = self._referred(Reference(reference.for_each[0]))
        return Written(f"({text} PER {key.text})", data_type)

    def _data_type_of(self, joined: str) -> str:
        """The data type of a joined name, such as `listing__user__created_at__month`."""
        *parts, period = joined.split("__")
        if period not in (*GRAINS, *DATE_PARTS, *self._models.periods) or not parts:
            parts, period = [*parts, period], ""
        own_grain = ""
        if parts != ["metric_time"]:
            named = self._type_named(parts)
            if named is None or (period and not named.grain):
                raise NotCoveredError(f"its filter names {joined}, which is not a dimension or an entity")
            if not named.grain:
                return named.data_type
            own_grain = named.grain

        if period in DATE_PARTS:
            return "integer"
        if period in self._models.periods:
            return self._models.periods[period]
        if own_grain and period and is_finer(period, own_grain):
            raise NotCoveredError(f"its filter names {joined}, and that time is known only to the {own_grain}")
        return "timestamp" if is_finer(period or own_grain or "day", "day") else "date"

    def _type_named(self, parts: list[str]) -> FieldType | None:
        """The dimension or the entity at the end of a joined name, if all the parts before it are entities."""
        types = self._models.types
        named = types.get("__".join(parts[-2:])) or types.get(parts[-1])
        if named is None:
            return None
        links = parts[:-2] if "__" in named.name else parts[:-1]
        other_names = [source.other_name for source in self._models.sources.values()]
        return named if all(link in types or link in other_names for link in links) else None


def _has_aggregate(dictionary: Dictionary, term: Term) -> bool:
    for part in walk(term):
        function = dictionary.function(part.function) if isinstance(part, Call) else None
        if function and function.category in (AGGREGATE, ANALYTIC):
            return True
    return False


def _total(aggregation: Entry, value: Term) -> Term:
    kind = aggregation.name("agg").lower()
    if kind in _AGGREGATES:
        return formula(_AGGREGATES[kind], value)
    if kind != "percentile":
        raise NotCoveredError(f"it has the aggregation {kind}")
    settings = aggregation.entry("agg_params")
    if settings.is_true("use_approximate_percentile"):
        raise NotCoveredError("an approximate percentile differs from one database to the next")
    function = "QUANTILE_DISC" if settings.is_true("use_discrete_percentile") else "QUANTILE_CONT"
    return call(function, value, Constant(_number(settings.name("percentile")), "decimal"))


def _as_input(series: DraftSeries) -> Written:
    return Written(name_text(series.name), series.expression.data_type)


def _entity(source: ModelSource, name: str) -> str:
    if name.lower() not in source.entities:
        raise NotCoveredError(f"{source.name} has no entity {name}")
    return name.lower()


def _field(source: ModelSource, name: str) -> str:
    """The type of a dimension or an entity of the source."""
    return source.dimensions.get(name.lower()) or _entity(source, name)


def _length(window: Entry) -> str:
    length = read_length(f"{window.name('count')} {window.name('granularity')}")
    if length is None:
        raise NotCoveredError(f"it has a window or an offset of {window.text('count')} {window.text('granularity')}")
    return str(length)


def _standard_grain(grain: str) -> str:
    if grain.lower() not in GRAINS:
        raise NotCoveredError(f"it goes back to the start of a {grain}")
    return grain.lower()


def _number(text: str) -> str:
    if text and misfit(text, "double"):
        raise NotCoveredError(f"it has {text!r} in the place of a number")
    return text
