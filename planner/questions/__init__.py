"""Questions: goals with totals, conditions or roles. docs/questions.md defines what one means.

    kb plan --goal 'town_name@buyer, sum(amount), sum(order_total)' --where 'amount > 0'

- A *subject* is a type that the question names: `amount`, `order_total`, and `town_name` in the *role* `buyer`.
- A *total* is a call of an aggregate function, and the goals that have none are the *group keys*.
- A total's *home* is the rows that its values come from: here the lines for one, and the orders for the other.
- A *part* is the totals of one home, with a *way* from there to each subject that they need. Parts are totalled
  apart, and then set side by side.
- A *solution* is one meaning of the question: a home for each total, and a way for each subject.

| Module | Its job |
|---|---|
| `reader` and its helpers | From the user's text to the `model`'s `Question` |
| `joined_names` | Names such as `customer__name` and `order_date__month` |
| `sql_forms` | Arithmetic on dates, and sums of conditions |
| `totalling_pes`, `pe_aggregates` | The aggregates of clearing PEs, written out as totals |
| `forms`, `totals` | What a term is made of |
| `solver` | Every `solution`, from `starts`, `homes` and `planner/ways/`, with `clearing` PEs and `empty_groups` |
| `refusals` | The solutions that would give a wrong number, and what to say instead |
| `wording`, `role_hints` | What a solution means in words, and the roles that ask for just that one |
| `question_planner` | The solutions as plans: with a cost and an id, checked, and in order |

`planner/answers/` then makes relations of the one that is picked.
"""
