"""The exact search. It sees a `Task` of numbered facts and steps, and nothing of RDF or types.

A plan is a multiset of steps that can be arranged as a tree of branches. Two parts find them:

- `relaxation` asks clingo for the cheapest multiset that would do if all branches shared one tuple.
- `arrangement` decides whether a multiset really can be arranged. If not, it gives a landmark: a set
  of steps outside the multiset, one of which every plan has. The relaxation is then asked again.

The relaxation never costs more than the cheapest plan, so the first multiset that can be arranged is
proven cheapest. With one branch and no --via it is exact, and there is no second round.
"""
