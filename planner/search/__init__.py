"""The exact search for plans. It sees a `Task` of numbers, and nothing of RDF or types.

The task
--------
- A *tuple* is the set of fields that rows have at some point in a flow.
- A *fact* is something that a tuple can have, such as "a field that is a position". To the search, a tuple is
  only its facts.
- A *step* is what a plan pays for. An *action* is one way to take a step: it needs some facts, and gives more.
- A *start* is an action that needs nothing, such as reading a file. It opens a *branch*, which other actions extend.
- A *clearing* action, such as an aggregate, drops the facts that its branch had. No other action drops any.
- A *key* is a pair of facts. A *join* unites two branches, if one has the first fact and the other the second.
- An *ending* is a list of facts that the last tuple must have.
- A *mark* stands for one --via. A step that satisfies it marks its outputs, and what is derived from a marked
  field is marked too. Each mark must reach the ending or the key of a join, so the step is of real use.
- A step may be one of several output *ports* of a PE. Rows leave by one port, so a tuple cannot go through two.

The answer
----------
- A *move* is an action as it is taken, or a join.
- A *route* is a tree of branches, written as its moves in postfix order.
- A *plan* is a multiset of steps that can be *arranged* as a route to an ending. Plans are given cheapest first,
  and none that holds all the steps of another.

The method
----------
1. `relaxation` asks clingo for the cheapest multiset that would do if all branches shared one tuple.
2. `arrangement` looks for a route with just those steps. If there is none, it gives a *landmark*: a set of steps
   beyond the multiset, one of which every plan has. The relaxation must obey that, and is asked again.

The relaxation never costs more than the cheapest plan, so the first multiset that can be arranged is proven
cheapest. With one branch and no --via it is exact, and there is no second round.

An example
----------
The goal is a terrain and a duration. The facts are 1 station, 2 position, 3 terrain and 4 duration:

    Task(
        actions=(
            Action(0, needs=(), gives=(1, 2)),                # stations
            Action(1, needs=(), gives=(1, 4)),                # trips
            Action(2, needs=(2,), gives=(3,), clears=True),   # summarise
            Action(3, needs=(2,), gives=(3,)),                # classify
        ),
        costs=(2, 2, 1, 2),
        endings=(Action(-1, needs=(3, 4), gives=()),),
        keys=((1, 1),),
    )

The relaxation first offers {stations, trips, summarise}. That cannot be arranged: before the join `summarise`
drops the key, and after it the duration. The landmark is {classify}. The next offer is {stations, trips, classify},
and its route is `trips stations JOIN classify`.

The modules
-----------
`enumeration` is the way in, and runs the rounds. `tuples` says what moves do, `reach` finds every tuple that some
steps can build, `routes` cuts routes, and `layout` puts a route in its final order.
The rest only save time:

- `bounds` and `tree_bounds` say which steps cheap plans can have. The second counts joins, by `steiner_trees`.
- `join_constraints` and `branch_constraints` bring the relaxation nearer to the truth.
- `reduction` and `chains` make a task smaller, and the first also tells if a plan is the only one.
- `substitution` finds plans that tie with one that is known.
"""
