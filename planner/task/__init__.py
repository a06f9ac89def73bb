"""From a request to the plain task that the search is given."""
