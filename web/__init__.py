"""The HTTP server and its page. It calls only the public API, in worker processes that it can stop.

A request passes `guard`, and reaches a route of `routes` or `sparql`. The route hands a *job*, which is a function of
the store and the request's arguments, to one of the processes in `workers`, and sends back the job's reply.
The jobs on flows are in `jobs`, and those on the catalogue in `browsing`. `results` and `query_views` give the page a
plan's rows and a query's. `replies` has what they all share.
`origins` has what the guard needs to let another origin use `sparql`.
"""
