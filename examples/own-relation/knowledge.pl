% The same relation in Prolog. Offer each predicate with measure(Name), property(Name) or relation(Name).
relation(diagonal_to).
diagonal_to(A, B) :- offset(A, B, X, Y), abs(abs(X) - abs(Y)) =< 15.
