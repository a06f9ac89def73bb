"""The sheets and cells of a workbook (.xlsx, .xls or .ods), which calamine reads."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import python_calamine as calamine

from flowkb.connectors.files import opened
from flowkb.connectors.formats import workbook_xml
from flowkb.connectors.formats.workbook_xml import CellRange
from flowkb.kb.errors import FlowkbError, RunError, did_you_mean, listing, near_spellings

#: In bytes, for the file and for all that is in it once that is uncompressed. A sheet is held in memory.
_LARGEST = 1_000_000_000
#: From A1 to the last cell. calamine has the same limit, but counts from the first cell that is not empty.
_MOST_CELLS = 100_000_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
#: The name of the stream in which Excel keeps an .xlsx file that has a password.
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


class Sheet(NamedTuple):
    name: str
    #: From the cell A1, all of one length. An empty cell is None, and an error is its text, such as `#N/A`.
    rows: list[list[Any]]
    merged: list[CellRange]
    #: The row and the column, from 0, of each formula whose value was not saved.
    uncalculated: list[tuple[int, int]]


class Workbook:
    """An open workbook. Each method raises RunError if the file is damaged."""

    def __init__(self, path: str) -> None:
        self.path = path
        with opened(path) as file:
            content = _read_up_to(file, _LARGEST)
        if not content:
            raise RunError(f"{path} is empty: it has no bytes.")
        if len(content) > _LARGEST:
            raise self._too_large()
        if content.startswith(_COMPOUND_FILE) and _ENCRYPTED in content:
            raise self._has_password()
        with self._faults_as_errors():
            self._archive = zipfile.ZipFile(io.BytesIO(content)) if content.startswith(b"PK") else None
            if self._archive and workbook_xml.unpacks_to_more(self._archive, _LARGEST):
                raise self._too_large()
            try:
                self._book = calamine.load_workbook(io.BytesIO(content))
            except calamine.CalamineError as error:
                # An .ods file is read whole as it is opened, and calamine does not say why that failed.
                if self._archive and workbook_xml.is_ods(self._archive) and "Cannot detect" in str(error):
                    raise self._too_many_cells("is damaged, has a password, or has") from None
                raise

    def table_names(self) -> list[str]:
        """The names of the sheets that are neither hidden nor empty, nor charts."""
        names = []
        with self._faults_as_errors():
            for sheet in self._book.sheets_metadata:
                is_visible = sheet.visible == calamine.SheetVisibleEnum.Visible
                if is_visible and sheet.typ == calamine.SheetTypeEnum.WorkSheet:
                    names.append(sheet.name)
            return [name for name in names if self._book.get_sheet_by_name(name, load_merged_cells=False).height]

    def sheet(self, name: str | None, step: str) -> Sheet:
        """The sheet of this name, in any letter case, or with no name the only one that is a table."""
        name = self._named(name) if name else self._only_table(step)
        with self._faults_as_errors():
            is_ods = bool(self._archive and workbook_xml.is_ods(self._archive))
            loaded = self._book.get_sheet_by_name(name, load_merged_cells=not is_ods)
            last_row, last_column = loaded.end or (0, 0)
            # If calamine cannot allocate the empty cells before the table, it ends the process.
            if (last_row + 1) * (last_column + 1) > _MOST_CELLS:
                raise self._too_many_cells()
            rows: list[list[Any]] = loaded.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
            for row in rows:
                if calamine.CellError in map(type, row):
                    row[:] = [cell.value if isinstance(cell, calamine.CellError) else cell for cell in row]
            if self._archive and is_ods:
                marks = workbook_xml.ods_marks(self._archive, name)
                for (row_number, column), text in marks.errors.items():
                    if row_number < len(rows) and column < len(rows[row_number]):
                        rows[row_number][column] = text
                return Sheet(name, rows, marks.merged, [])
            merged = [CellRange(*start, *end) for start, end in loaded.merged_cell_ranges]
            uncalculated = workbook_xml.uncalculated_cells(self._archive, name) if self._archive else []
            return Sheet(name, rows, merged, uncalculated)

    def _named(self, name: str) -> str:
        names = self._book.sheet_names
        for other in sorted(names, key=lambda other: other != name):
            if other.strip().casefold() == name.strip().casefold():
                return other
        hint = did_you_mean(near_spellings(name, names)) or f" It has {listing(names)}."
        raise RunError(f"{self.path} has no sheet {name!r}.{hint}")

    def _only_table(self, step: str) -> str:
        names = self._book.sheet_names
        if len(names) > 1:
            names = self.table_names()
        if not names:
            raise RunError(f"{self.path} is empty: each of its sheets is blank or hidden.")
        if len(names) > 1:
            raise RunError(f"{self.path} has the sheets {listing(names)}. Say which: --set {step}.sheet=NAME.")
        return names[0]

    @contextmanager
    def _faults_as_errors(self) -> Iterator[None]:
        try:
            yield
        except calamine.PasswordError:
            raise self._has_password() from None
        except (FlowkbError, KeyboardInterrupt, SystemExit, MemoryError):
            raise
        except BaseException as error:  # A panic in calamine's own code is no Exception.
            cause = " ".join(str(error).split())[:200]
            if "limit exceeded" in cause:
                raise self._too_many_cells() from None
            advice = "Open it in a spreadsheet program and save it again."
            raise RunError(f"{self.path} is damaged, or is not a workbook: {cause}. {advice}") from None

    def _too_large(self) -> RunError:
        return RunError(
            f"{self.path} is over {_LARGEST // 10**6:,} MB when it is uncompressed. Save its sheets as CSV."
        )

    def _too_many_cells(self, verb: str = "has") -> RunError:
        advice = "Start its table near A1, and delete the cells that are far from it."
        return RunError(f"{self.path} {verb} a sheet that spans over {_MOST_CELLS:,} cells. {advice}")

    def _has_password(self) -> RunError:
        return RunError(f"{self.path} is protected by a password. Save a copy with none, and read that.")


def _read_up_to(file: Any, most_bytes: int) -> bytes:
    """The file's bytes, or a little more than so many of them."""
    content = io.BytesIO()
    while content.tell() <= most_bytes and (chunk := file.read(1 << 22)):
        content.write(chunk)
    return content.getvalue()
