"""The steps for a flow's sources and sinks: files, tables, listed rows, and the rows of a job."""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from flowkb.connectors import file_writer
from flowkb.connectors.text_dates import directives_of
from flowkb.kb.errors import InputError
from flowkb.kb.xlm.conventions import CONNECTION, FILE_PATH, TABLE
from flowkb.relational.expressions.data_types import TIMES
from flowkb.relational.expressions.typed import Literal
from flowkb.relational.operators.stores import Leaf, ListedRows, Scan, Sink
from flowkb.translators.context import Context
from flowkb.translators.layouts import Layout, refuse_column_settings, writes_folder
from flowkb.translators.pdi.elements import Settings
from flowkb.translators.pdi.exporter.canvas import Canvas, Pipe, constant_text
from flowkb.translators.pdi.exporter.locations import StoreLocations
from flowkb.translators.sql.names import as_typed, table_name

_JAVA_DATE_UNITS = {"%Y": "yyyy", "%m": "MM", "%d": "dd", "%H": "HH", "%M": "mm", "%S": "ss", "%f": "SSS", "%b": "MMM"}
_WILDCARD = re.compile("[*?]")
_WILDCARD_PATTERNS = {"*": ".*", "?": "."}
#: The most rows that a data grid gets by repeating.
_MOST_REPEATED_ROWS = 100_000


class StoreSteps:
    """It adds a step to the canvas for each source and each sink."""

    def __init__(self, canvas: Canvas, context: Context, layouts: Mapping[str, Layout]) -> None:
        self._canvas = canvas
        self._context = context
        #: The layout of each file that is read, by its node's name.
        self._layouts = layouts
        self.locations = StoreLocations(context)

    def source(self, source: Leaf) -> Pipe:
        match source:
            case ListedRows():
                return self._listed_rows(source)
            case Scan(operation="FlowInput"):
                return self._rows_from_job(source)
            case Scan(operation="TableInput"):
                return self._table_input(source)
            case Scan() if source.origin.name in self._layouts:
                return self._file_input(source)
            case _:
                raise InputError(f"PDI has no step for the operator {source.operation}.")

    def sink(self, sink: Sink, pipe: Pipe, gives_to_job: bool) -> Pipe:
        match sink:
            case Sink(operation="FlowOutput") if gives_to_job:
                return self._canvas.add(self._canvas.step_type("FlowOutput"), {}, sink.columns, pipe)
            case Sink(operation="FlowOutput"):
                return self._canvas.dummy(pipe)
            case Sink(operation="TableOutput"):
                return self._table_output(sink.settings, pipe)
            case Sink(operation="FileOutput"):
                return self._file_output(sink.settings, pipe)
            case Sink(operation="Abort"):
                return self._abort(sink.settings, pipe)
            case Sink(operation="Log"):
                return self._write_to_log(sink.settings, pipe)
            case _:
                raise InputError(f"PDI has no step for the operator {sink.operation}.")

    def _abort(self, sink_settings: Mapping[str, str], pipe: Pipe) -> Pipe:
        settings: Settings = {
            "row_threshold": 0,
            "message": sink_settings.get("message"),
            "always_log_rows": False,
            "abort_option": "ABORT_WITH_ERROR",
        }
        return self._canvas.add(self._canvas.step_type("Abort"), settings, pipe.columns, pipe)

    def _write_to_log(self, sink_settings: Mapping[str, str], pipe: Pipe) -> Pipe:
        is_verbose = sink_settings.get("verbose", "").lower() == "true"
        settings: Settings = {
            "loglevel": "log_level_detailed" if is_verbose else "log_level_basic",
            "displayHeader": True,
            "limitRows": False,
            "logmessage": sink_settings.get("message"),
        }
        return self._canvas.add(self._canvas.step_type("Log"), settings, pipe.columns, pipe)

    def _rows_from_job(self, scan: Scan) -> Pipe:
        canvas = self._canvas
        fields = canvas.fields(scan.columns)
        return canvas.add(canvas.step_type("FlowInput"), {"fields": {"field": fields}}, scan.columns)

    def _listed_rows(self, listed: ListedRows) -> Pipe:
        canvas = self._canvas
        fields = canvas.fields(listed.columns)
        lines = []
        for row in listed.rows:
            cells = zip(row, listed.columns.values(), strict=True)
            lines.append([constant_text(Literal(text=cell, data_type=data_type)) for cell, data_type in cells])

        if len(lines) == 1 and listed.repeat != 1:
            for field, cell in zip(fields, lines[0], strict=True):
                # Generate rows keeps a field's value under that name.
                field["nullif"] = cell
            settings: Settings = {"fields": {"field": fields}, "limit": listed.repeat}
            return canvas.add(canvas.step_type("Values", "RowGenerator"), settings, listed.columns)

        if listed.repeat * len(lines) > max(_MOST_REPEATED_ROWS, len(lines)):
            raise InputError("it repeats several rows too often for a data grid.")
        settings = {"fields": {"field": fields}, "data": {"line": [{"item": line} for line in lines * listed.repeat]}}
        return canvas.add(canvas.step_type("Values", "DataGrid"), settings, listed.columns)

    def _file_input(self, scan: Scan) -> Pipe:
        """A CSV file input for one plain CSV file, and else a Text file input, which can do more."""
        canvas = self._canvas
        layout = self._layouts[scan.origin.name]
        _check_readable(layout)
        is_csv = layout.format == "csv"
        null_text = scan.settings.get("null_text")
        fields = self._file_fields(layout, null_text)
        path = self.locations.path(scan.settings[FILE_PATH])
        shared: Settings = {
            "separator": _escaped_controls(layout.delimiter or "\x01"),
            "enclosure": '"' if is_csv else "",
            "header": layout.has_header,
            "encoding": layout.encoding or "UTF-8",
            "fields": {"field": fields},
        }
        is_plain_file = not (
            re.search(r"[*?]|\.gz$", path) or (self._context.folder / scan.settings[FILE_PATH]).is_dir()
        )
        if is_csv and is_plain_file and not null_text:
            settings: Settings = {
                "filename": path,
                **shared,
                "buffer_size": 50_000,
                "lazy_conversion": False,
                "newline_possible": True,
            }
            return canvas.add(canvas.step_type("FileInput", "CsvInput"), settings, layout.columns)
        settings = {
            **shared,
            "nr_headerlines": 1,
            "noempty": is_csv,
            "format": "mixed",
            "limit": 0,
            "file": {**_file_selection(path, is_plain_file), "type": "CSV", "compression": _compression(path)},
        }
        return canvas.add(canvas.step_type("FileInput", "TextFileInput"), settings, layout.columns)

    def _file_fields(self, layout: Layout, null_text: str | None) -> list[Settings]:
        fields = []
        for name, data_type in layout.columns.items():
            field = self._canvas.field(name, data_type, _date_mask(data_type, layout))
            field["decimal"] = layout.decimal_mark or "."
            field["nullif"] = null_text
            field["trim_type"] = "none" if data_type == "string" else "both"
            fields.append(field)
        return fields

    def _file_output(self, sink_settings: Mapping[str, str], pipe: Pipe) -> Pipe:
        file_format = file_writer.format_of(sink_settings)
        delimiter, has_header = file_writer.layout_of(sink_settings)
        path = sink_settings[FILE_PATH]
        guards_formulas = sink_settings.get("guard_formulas", "").lower() == "true"
        if file_format not in ("csv", "text") or guards_formulas or path.endswith(".zst"):
            raise InputError(
                f"it writes {file_format}, compresses it with zstd or guards formulas, and PDI's step writes plain CSV."
            )
        if writes_folder(sink_settings, self._context):
            raise InputError("it writes a folder of parts, and PDI's step writes one file. Give it a file's path.")
        is_csv = file_format == "csv"
        settings: Settings = {
            "separator": _escaped_controls(delimiter),
            "enclosure": '"' if is_csv else "",
            "enclosure_forced": False,
            "enclosure_fix_disabled": not is_csv,
            "header": has_header,
            "footer": False,
            "format": "UNIX",
            "encoding": "UTF-8",
            "compression": _compression(path),
            "create_parent_folder": True,
            "file": {
                "name": self.locations.path(path.removesuffix(".gz")),
                "extention": None,
                "append": False,
                "pad": False,
                "splitevery": 0,
            },
            "fields": {"field": [{**field, "trim_type": "none"} for field in self._canvas.fields(pipe.columns)]},
        }
        return self._canvas.add(self._canvas.step_type("FileOutput"), settings, pipe.columns, pipe)

    def _table_input(self, scan: Scan) -> Pipe:
        refuse_column_settings(scan)
        canvas = self._canvas
        fields = canvas.fields(scan.columns)
        columns = ", ".join(map(as_typed, scan.columns))
        table = self.locations.with_parameters(scan.settings[TABLE])
        has_variables = "${" in table
        settings: Settings = {
            "connection": self.locations.connection(scan.settings[CONNECTION]),
            "sql": f"SELECT {columns}\nFROM {table if has_variables else table_name(table)}",
            "limit": 0,
            "variables_active": has_variables,
            "lazy_conversion_active": False,
            # PDI keeps the query's fields here.
            "row-meta": {"value-meta": fields},
        }
        return canvas.add(canvas.step_type("TableInput"), settings, scan.columns)

    def _table_output(self, sink_settings: Mapping[str, str], pipe: Pipe) -> Pipe:
        schema, _, table = self.locations.with_parameters(sink_settings[TABLE]).rpartition(".")
        settings: Settings = {
            "connection": self.locations.connection(sink_settings[CONNECTION]),
            "schema": schema,
            "table": table,
            "commit": 1000,
            "truncate": sink_settings.get("mode", "replace").lower() == "replace",
            "use_batch": True,
            "specify_fields": False,
        }
        self._context.note(f"PDI does not create the table {sink_settings[TABLE]}, so it must be there before the run.")
        return self._canvas.add(self._canvas.step_type("TableOutput"), settings, pipe.columns, pipe)


def _check_readable(layout: Layout) -> None:
    if layout.format in ("csv", "text") and layout.skipped <= layout.has_header:
        return
    what = "has a title above its header" if layout.format == "csv" else f"is {layout.format}"
    raise InputError(f"its file {what}, and PDI's steps read plain CSV. For SQL, give --tables a folder of CSV files.")


def _compression(path: str) -> str:
    return "GZip" if path.endswith(".gz") else "None"


def _escaped_controls(delimiter: str) -> str:
    """The delimiter with each control character in PDI's notation, such as `$[09]` for a tab."""
    return re.sub(r"[\x00-\x1f]", lambda control: f"$[{ord(control[0]):02X}]", delimiter)


def _date_mask(data_type: str, layout: Layout) -> str | None:
    if data_type not in TIMES:
        return None
    directives = directives_of(layout.date_format or "%Y-%m-%d")
    if "%y" in directives:
        raise InputError("its years have two digits, and PDI takes their century from the clock.")
    mask = re.sub("%.", lambda directive: _JAVA_DATE_UNITS.get(directive[0], directive[0]), directives)
    if data_type == "timestamp" and "HH" not in mask:
        mask += " HH:mm:ss"
    return mask


def _file_selection(path: str, is_plain_file: bool) -> Settings:
    """The files of a Text file input: one by its name, or those of a folder by a regular expression."""
    name = PurePosixPath(path).name
    if is_plain_file or (name.endswith(".gz") and not _WILDCARD.search(path)):
        return {"name": path, "filemask": None, "file_required": True, "include_subfolders": False}
    folder = path
    glob = "*"
    if _WILDCARD.search(name):
        folder = path.removesuffix(f"/{name}")
        glob = name
    if _WILDCARD.search(folder):
        raise InputError("it finds its files in several folders.")
    pattern = "".join(_WILDCARD_PATTERNS.get(character) or re.escape(character) for character in glob)
    return {"name": folder, "filemask": pattern, "file_required": True, "include_subfolders": False}
