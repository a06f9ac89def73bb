"""Validation: flowkb's shapes, run as SPARQL; users' shapes, run by pySHACL; and the findings of both."""
