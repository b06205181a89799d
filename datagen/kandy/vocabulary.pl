% The built-in background knowledge. A task's own definition of a predicate replaces the one here.
% The config supplies shape/1, color/1, size/1 and leaf_attributes(Leaf, Shape, Color, Size).

% Kinds of operator

diag(diag_ul_lr).
diag(diag_ll_ur).

non_diag(Op) :- member(Op, [stack, stack_reduce_bb, side_by_side, side_by_side_reduce_bb, grid]).

line(Op) :- non_diag(Op), Op \== grid.
line(Op) :- diag(Op).

quadrant(Op) :- member(Op, [quadrant_ul, quadrant_ur, quadrant_ll, quadrant_lr]).

quadrant_or_center(Op) :- quadrant(Op).
quadrant_or_center(in).

non_random(Op) :- non_diag(Op) ; diag(Op) ; quadrant_or_center(Op).

any_composition(Op) :- non_random(Op).
any_composition(random).

% Leaves

extract_shape(Leaf, Shape) :- leaf_attributes(Leaf, Shape, _, _).
extract_color(Leaf, Color) :- leaf_attributes(Leaf, _, Color, _).
extract_size(Leaf, Size) :- leaf_attributes(Leaf, _, _, Size).

% Nodes

extract_op_and_chld(Node, Op, Children) :- compound(Node), Node =.. [Op, Children].
extract_operator(Node, Op) :- extract_op_and_chld(Node, Op, _).
extract_children(Node, Children) :- extract_op_and_chld(Node, _, Children).

contains(Node, Child) :- extract_children(Node, Children), member(Child, Children).

recursive_contains(Node, Leaf) :-
    contains(Node, Child),
    ( atom(Child) -> Leaf = Child ; recursive_contains(Child, Leaf) ).

contains_composition(Node, Op) :- contains_composition_depth(Node, Op, _).

% The node itself is at depth 0.
contains_composition_depth(Node, Op, 0) :- extract_operator(Node, Op).
contains_composition_depth(Node, Op, Depth) :-
    contains(Node, Child),
    contains_composition_depth(Child, Op, Below),
    Depth is Below + 1.

% Non-empty lists of leaves

same_shape(Shape, [Leaf|Rest]) :- extract_shape(Leaf, Shape), ( Rest = [] ; same_shape(Shape, Rest) ).
same_color(Color, [Leaf|Rest]) :- extract_color(Leaf, Color), ( Rest = [] ; same_color(Color, Rest) ).
same_size(Size, [Leaf|Rest]) :- extract_size(Leaf, Size), ( Rest = [] ; same_size(Size, Rest) ).

exists_shape(Shape, Leaves) :- member(Leaf, Leaves), extract_shape(Leaf, Shape).
exists_color(Color, Leaves) :- member(Leaf, Leaves), extract_color(Leaf, Color).
exists_size(Size, Leaves) :- member(Leaf, Leaves), extract_size(Leaf, Size).

same_non_size(Leaves) :- same_shape(_, Leaves) ; same_color(_, Leaves).
same_attribute(Leaves) :- same_non_size(Leaves) ; same_size(_, Leaves).

all_same(X, [X|Rest]) :- maplist(=(X), Rest).

% Lists and numbers. last/2 comes from library(lists).

first([X|_], X).
prepend(X, List, [X|List]).
droplast(List, Front) :- append(Front, [_], List).
middle([_|Rest], Inner) :- append(Inner, [_], Rest).

% Only a list of odd length has a middle entry.
getmiddle(List, X) :- append(Front, [X|Back], List), same_length(Front, Back).
dropmiddle(List, Rest) :- append(Front, [_|Back], List), same_length(Front, Back), append(Front, Back, Rest).

expand2([A, B], A, B).
expand4([A, B, C, D], A, B, C, D).
expand8([A, B, C, D, E, F, G, H], A, B, C, D, E, F, G, H).
expand9([A, B, C, D, E, F, G, H, I], A, B, C, D, E, F, G, H, I).

odd(N) :- N mod 2 =:= 1.
even(N) :- N mod 2 =:= 0.
less(A, B) :- A < B.
less_eq(A, B) :- A =< B.
greater(A, B) :- A > B.
same(X, X).
different(A, B) :- A \= B.

% Named objects

house(stack([Roof, Walls])) :-
    extract_shape(Roof, triangle), extract_shape(Walls, square), same_size(_, [Roof, Walls]).

car(side_by_side([Wheel, Wheel])) :- extract_shape(Wheel, circle).

tower(stack(Blocks)) :-
    ( Blocks = [_, _] ; Blocks = [_, _, _] ), same_shape(square, Blocks), same_size(_, Blocks).

wagon(side_by_side(Blocks)) :-
    ( Blocks = [_, _] ; Blocks = [_, _, _] ), same_shape(square, Blocks), same_size(_, Blocks).

traffic_light(stack([Top, Middle, Bottom])) :-
    leaf_attributes(Top, circle, red, Size),
    leaf_attributes(Middle, circle, yellow, Size),
    leaf_attributes(Bottom, circle, green, Size).

named_object(Name) :- member(Name, [house, car, tower, wagon, traffic_light]).

is_named_object(Node, house) :- house(Node).
is_named_object(Node, car) :- car(Node).
is_named_object(Node, tower) :- tower(Node).
is_named_object(Node, wagon) :- wagon(Node).
is_named_object(Node, traffic_light) :- traffic_light(Node).
