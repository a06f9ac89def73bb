"""The HTTP server and its page. It calls only the public API, in worker processes that it can stop.

A request passes `guard`, and reaches a route of `routes` or `sparql`. The route hands a *job*, which is a function of
the store and the request's arguments, to one of the processes in `workers`, and sends back the job's reply.
The public routes' jobs are in `jobs`, and those that only the page uses in `results`, `browsing` and `query_views`.
`origins` has what the guard needs to let another origin use `sparql`.
"""
