"""The HTTP server and its page. It calls only the public API, in worker processes that it can stop."""
