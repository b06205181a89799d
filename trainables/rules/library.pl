% A scene is a list of object(Number, X, Y, Group, [View-Concept, ..., box(Left, Top, Right, Bottom), area(A)]).
% Places are thousandths of the image's longer side, from its top left corner.
% In an image that is not square, each object's list also has the image's frame(Width, Height).
% A group is a scene too. `called(Name, Concept)` gives concepts their names.

% Objects. A kind is a list of concepts, each of which may be not(Concept).

object(Scene, Object) :- member(Object, Scene).
has(Object, not(Name)) :- !, \+ has(Object, Name).
has(object(_, _, _, _, Views), Name) :- called(Name, Concept), memberchk(_-Concept, Views).
is_a(Object, Kind) :- forall(member(Name, Kind), has(Object, Name)).

some(Scene, Kind) :- at_least(Scene, 1, Kind).
every(Scene, Kind) :- forall(object(Scene, Object), is_a(Object, Kind)).
at_least(Scene, Least, Kind) :-
    findall(Object, (object(Scene, Object), is_a(Object, Kind)), Found), count(Found, Least, inf).
count(Scene, Least, Most) :- length(Scene, Count), Count >= Least, Count =< Most.
odd_count(Scene) :- length(Scene, Count), Count mod 2 =:= 1.

% Lines. They run from left to right, or downwards where a scene is more than twice as tall as it is wide.

at(Scene, Place, Kind) :-
    line(Scene, Line), length(Line, Count),
    ( Place > 0 -> Index = Place ; Index is Count + 1 + Place ),
    Index > 0, nth1(Index, Line, Object), is_a(Object, Kind).
line(Scene, Line) :-
    extent(Scene, Width, Height),
    findall((Key-Number)-Object,
            ( object(Scene, Object), Object = object(Number, X, Y, _, _),
              ( 2 * Width < Height -> Key = Y ; Key = X ) ),
            Keyed),
    keysort(Keyed, Sorted), pairs_values(Sorted, Line).
extent([], 0, 0) :- !.
extent(Scene, Width, Height) :- spread(Scene, 2, Width), spread(Scene, 3, Height).
spread(Scene, Argument, Spread) :-
    findall(Value, (object(Scene, Object), arg(Argument, Object, Value)), Values),
    max_list(Values, Most), min_list(Values, Least), Spread is Most - Least.

layout(Scene, horizontal) :- extent(Scene, Width, Height), Height =< 15, Width > Height.
layout(Scene, vertical) :- extent(Scene, Width, Height), Width =< 15, Height > Width.
layout(Scene, diagonal) :- slope(Scene, _).
layout(Scene, falling) :- slope(Scene, Slope), Slope > 0.
layout(Scene, rising) :- slope(Scene, Slope), Slope =< 0.
slope(Scene, Slope) :-
    extent(Scene, Width, Height), Width > 15, Height > 15,
    line(Scene, [First|Rest]), last(Rest, Last), offset(First, Last, Across, Down),
    forall(( object(Scene, Object), offset(First, Object, X, Y) ),
           (X * Down - Y * Across) ** 2 =< 15 ** 2 * (Across ** 2 + Down ** 2)),
    Slope is Across * Down.

mirrored(Scene, Views) :- forall(( opposite(Scene, A, B), member(View, Views) ), related(A, B, same(View))).
mirrored_in_any(Scene, Views) :- forall(opposite(Scene, A, B), ( member(View, Views), related(A, B, same(View)) )).
opposite(Scene, A, B) :- line(Scene, Line), reverse(Line, Back), nth1(Index, Line, A), nth1(Index, Back, B).

% Pairs. Relations are same(View), near(Distance), above, beside, first(Concept), second(Concept) and not(Relation).

pair(Scene, Relations, A, B) :-
    select(A, Scene, Rest), object(Rest, B), forall(member(Relation, Relations), related(A, B, Relation)).
some_pair(Scene, Relations) :- once(pair(Scene, Relations, _, _)).
each_paired(Scene, Relations) :- forall(object(Scene, A), pair(Scene, Relations, A, _)).
two_pairs(Scene, One, Other) :-
    some_pair(Scene, Other),
    once(( pair(Scene, One, A, B), subtract(Scene, [A, B], Rest), some_pair(Rest, Other) )).
alike(Scene, View) :- \+ some_pair(Scene, [not(same(View))]).
varied(Scene, View) :- \+ some_pair(Scene, [same(View)]).

related(A, B, not(Relation)) :- \+ related(A, B, Relation).
related(A, _, first(Name)) :- has(A, Name).
related(_, B, second(Name)) :- has(B, Name).
related(A, B, same(View)) :- concept(A, View, Concept), concept(B, View, Concept).
related(A, B, near(Distance)) :- offset(A, B, X, Y), X ** 2 + Y ** 2 =< Distance ** 2.
related(A, B, above) :- offset(A, B, X, Y), abs(X) =< 15, Y > 15.
related(A, B, beside) :- offset(A, B, X, Y), abs(Y) =< 15, X > 15.
concept(object(_, _, _, _, Views), View, Concept) :- ( memberchk(View-Own, Views) -> Concept = Own ; Concept = none ).
offset(object(_, X0, Y0, _, _), object(_, X1, Y1, _, _), X, Y) :- X is X1 - X0, Y is Y1 - Y0.

% Groups

group(Scene, Group) :-
    setof(Number, N^X^Y^Views^member(object(N, X, Y, Number, Views), Scene), Numbers), member(Number, Numbers),
    findall(Object, (object(Scene, Object), arg(4, Object, Number)), Group).
groups_share(Scene, View) :-
    once(( object(Scene, A), forall(group(Scene, Group), ( object(Group, B), related(A, B, same(View)) )) )).
