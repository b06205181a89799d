% Each predicate of one argument is a true concept of a scene.

has(Scene, Shape) :- recursive_contains(Scene, Object), extract_shape(Object, Shape).

triangle(Scene) :- has(Scene, triangle).
square(Scene) :- has(Scene, square).
pentagon(Scene) :- has(Scene, pentagon).
star(Scene) :- has(Scene, star).
circle(Scene) :- has(Scene, circle).
oval(Scene) :- has(Scene, oval).
one_color(Scene) :- findall(Object, recursive_contains(Scene, Object), Objects), same_color(_, Objects).
