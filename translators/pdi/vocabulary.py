"""The names that the import and the export must agree on."""

#: PDI's name in the dictionary.
ENGINE = "pdi"
#: The types of the steps that hand rows to a job's next transformation, and that take them there.
ROWS_TO_RESULT = "RowsToResult"
ROWS_FROM_RESULT = "RowsFromResult"
#: The optype for each <join_type> of a Merge join.
JOIN_TYPES = {
    "INNER": "Join",
    "LEFT OUTER": "LeftOuterJoin",
    "RIGHT OUTER": "RightOuterJoin",
    "FULL OUTER": "FullOuterJoin",
}
#: As a length or a precision in Select values, this leaves the field's own.
UNCHANGED = -2
