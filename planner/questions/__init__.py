"""Questions: goals with filters, totals and roles.

`reading` makes a `Question` of the user's text. `answering` puts its plans together from those of plain requests,
one for each grain and each role, and offers only those that count no row twice.
"""
