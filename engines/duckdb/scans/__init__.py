"""The sources that DuckDB reads by itself, since it is known to give the very rows that flowkb's reader would.

DuckDB takes much that the reader refuses: it rounds `1.5` to an integer, and does not look at a column that it skips.
So nothing is left to its judgement. A source is *scanned* only if each of its settings is on a list, and all its files
are shown beforehand to be *plain*. Any other source goes to the reader, which also reports every fault.

| Module | Its job |
|---|---|
| `selection` | The way in. Checks the paths and the settings, and picks the format |
| `scan` | What the formats give |
| `csv_scan`, `json_scan`, `parquet_scan` | What a plain file of each format is, and the query that reads it |
| `csv_copy` | Copies the columns that are read of CSV to Parquet, where that is quicker than to check and scan it |
| `parquet_checksums` | Finds a damaged page, which DuckDB would not notice |
| `plain_values` | How a plain value of each data type is written, and the SQL that converts it |
| `plain_lines` | Matches every line of some files against a regular expression |
| `line_blocks` | Reads text files in blocks of whole lines, for several threads |
"""
