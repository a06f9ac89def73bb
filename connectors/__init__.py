"""Reading, writing and drafting files and tables.

Rows travel as Arrow record batches, whose columns have the data types that the flow declares. `pyarrow.compute` is
slow to import, so a module that every run loads imports it only in the functions that use it.

    sources.py       where reading starts: a source's settings and columns in, batches out
    files.py         the files behind a path or a URL; web_files.py has the copy of one at an HTTP URL
    file_kinds.py    what a file is, when it is not what its reader expects
    remote_files.py  fsspec's file systems, and sending, moving and removing files on them
    downloads.py     one URL's tries and redirects, over http_requests.py, proxies.py and private_addresses.py
    splits.py        a large file cut up, for several processes to read
    formats/         one reader for each format of file
    text_values.py   a column of text to typed values, over text_numbers.py, text_dates.py and text_notation.py
    shown_values.py  values as a message shows them
    python_values.py Python's values as Arrow arrays, without importing pandas, and back
    partitions.py    the columns that folders such as `year=2023` give
    stored_types.py  what each type of Parquet and of data frames is read as
    databases/       reading and writing tables in PostgreSQL, SQLite and DuckDB files
    data_frames.py   the columns of a table of pandas, Polars or Arrow, which frame_source.py reads as a source
    file_writer.py   batches to a file; workbook_writer.py makes a sheet of them
    part_folders.py  batches to a folder of parts
    data_versions.py a name for one version of a file or a table
    drafts/          a first description, in Turtle, of data or of a function
"""
