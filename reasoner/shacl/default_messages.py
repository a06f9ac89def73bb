"""What to say when a user's shape has no message of its own. pySHACL's messages name blank nodes by label."""

#: By constraint component, the faults in all the values of a property together.
_OF_A_PROPERTY = {
    "MinCount": "has too few values of {?path}; it needs at least {?limit}.",
    "MaxCount": "has too many values of {?path}; it may have {?limit} at most.",
    "HasValue": "lacks {?path} {?limit}.",
    "UniqueLang": "has two values of {?path} in one language.",
    "QualifiedMinCount": "has too few values of {?path} with the required shape; it needs at least {?limit}.",
    "QualifiedMaxCount": "has too many values of {?path} of one shape; it may have {?limit} at most.",
}
#: By constraint component, the faults in one value.
_OF_A_VALUE = {
    "Class": "is not a {?limit}",
    "Datatype": "is not of datatype {?limit}",
    "NodeKind": "is not of the kind {?limit}",
    "MinInclusive": "is not at least {?limit}",
    "MaxInclusive": "is not at most {?limit}",
    "MinExclusive": "is not more than {?limit}",
    "MaxExclusive": "is not less than {?limit}",
    "MinLength": "is shorter than {?limit} characters",
    "MaxLength": "is longer than {?limit} characters",
    "Pattern": "does not match {?limit}",
    "In": "is not one of {?limit}",
    "LanguageIn": "is not in one of the languages {?limit}",
    "Equals": "is not a value of both it and {?limit}",
    "Disjoint": "is also a value of {?limit}",
    "LessThan": "is not less than its {?limit}",
    "LessThanOrEquals": "is more than its {?limit}",
    "Closed": "its closed shape does not allow",
    "Not": "has a shape that it must not have",
    "Xone": "does not fit exactly one of the alternatives",
}


def message_for(component: str, has_path: bool, message: str | None, is_own: bool) -> str:
    """The rest of a sentence about the focus node. `message` is pySHACL's, or the shape's if `is_own`."""
    default = _default_message(component, has_path)
    if default is None:
        return f": {message}" if message else "does not fit the shape {?shape}."
    return f"{default} {message}" if is_own else default


def _default_message(component: str, has_path: bool) -> str | None:
    if has_path and component in _OF_A_PROPERTY:
        return _OF_A_PROPERTY[component]
    if component not in _OF_A_VALUE:
        return None
    fault = _OF_A_VALUE[component]
    return f"has {{?path}} {{?value}}, which {fault}." if has_path else f"{fault}."
