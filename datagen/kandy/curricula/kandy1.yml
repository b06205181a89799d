# KANDY-1: single objects, then rows, then compound objects.
# Written from appendix A.1 of the paper on unsupervised concept discovery that introduced it.
# A scene that disagrees with its task's rule is rejected, so a set may list more than its class.

- name: triangle  # task 0
  <<: &settings
    samples: 100
    train_split: 0.5
    val_split: 0.25
    noisy_color: true
    noisy_size: true
    gamma: 1.0
    beta: 1.0
  positive_rule: |
    valid(C) :- contains(C, X), extract_shape(X, triangle).
  positive_set:
    - quadrant_or_center: [{shape: triangle, color: ~, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: not_triangle, color: ~, size: ~}]

- name: square  # task 1
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_shape(X, square).
  positive_set:
    - quadrant_or_center: [{shape: square, color: ~, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: not_square, color: ~, size: ~}]

- name: circle  # task 2
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_shape(X, circle).
  positive_set:
    - quadrant_or_center: [{shape: circle, color: ~, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: not_circle, color: ~, size: ~}]

- name: red  # task 3
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, red).
  positive_set:
    - quadrant_or_center: [{shape: ~, color: red, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: ~, color: not_red, size: ~}]

- name: green  # task 4
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, green).
  positive_set:
    - quadrant_or_center: [{shape: ~, color: green, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: ~, color: not_green, size: ~}]

- name: blue  # task 5
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, blue).
  positive_set:
    - quadrant_or_center: [{shape: ~, color: blue, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: ~, color: not_blue, size: ~}]

- name: cyan  # task 6
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, cyan).
  positive_set:
    - quadrant_or_center: [{shape: ~, color: cyan, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: ~, color: not_cyan, size: ~}]

- name: magenta  # task 7
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, magenta).
  positive_set:
    - quadrant_or_center: [{shape: ~, color: magenta, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: ~, color: not_magenta, size: ~}]

- name: yellow  # task 8
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, yellow).
  positive_set:
    - quadrant_or_center: [{shape: ~, color: yellow, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: ~, color: not_yellow, size: ~}]

- name: red triangle on the right of two  # task 9
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), last(L, X), extract_shape(X, triangle), extract_color(X, red).
  positive_set:
    - side_by_side: [&any {shape: ~, color: ~, size: ~}, &red_triangle {shape: triangle, color: red, size: ~}]
  negative_set:
    - side_by_side: [*any, *any]
    # The red triangle is on the left.
    - side_by_side: [*red_triangle, *any]

- name: red triangle on the right of a row  # task 10
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), last(L, X), extract_shape(X, triangle), extract_color(X, red).
  positive_set:
    - side_by_side:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}
        - *red_triangle
  negative_set:
    - side_by_side:
        - random_repeat_before: {min: 3, max: 6, list: [*any]}
    # The red triangle is elsewhere.
    - side_by_side:
        - permute:
            - *red_triangle
            - random_repeat_before: {min: 1, max: 4, list: [*any]}
        - *any

- name: red triangle on the right and a circle  # task 11
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), last(L, X), extract_shape(X, triangle), extract_color(X, red),
        exists_shape(circle, L).
  positive_set:
    - side_by_side:
        - permute:
            - {shape: circle, color: ~, size: ~}
            - random_repeat_before: {min: 1, max: 4, list: [*any]}
        - *red_triangle
  negative_set:
    - side_by_side:
        - random_repeat_before: {min: 3, max: 6, list: [*any]}
    # The red triangle is elsewhere.
    - side_by_side:
        - permute:
            - *red_triangle
            - random_repeat_before: {min: 1, max: 4, list: [*any]}
        - *any
    # Only a circle.
    - side_by_side:
        - permute:
            - {shape: circle, color: ~, size: ~}
            - random_repeat_before: {min: 2, max: 5, list: [*any]}
    # Only the red triangle on the right.
    - side_by_side:
        - random_repeat_before: {min: 2, max: 5, list: [{shape: not_circle, color: ~, size: ~}]}
        - *red_triangle

- name: red triangle on the right and a blue object  # task 12
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), last(L, X), extract_shape(X, triangle), extract_color(X, red),
        exists_color(blue, L).
  positive_set:
    - side_by_side:
        - permute:
            - {shape: ~, color: blue, size: ~}
            - random_repeat_before: {min: 1, max: 4, list: [*any]}
        - *red_triangle
  negative_set:
    - side_by_side:
        - random_repeat_before: {min: 3, max: 6, list: [*any]}
    # The red triangle is elsewhere.
    - side_by_side:
        - permute:
            - *red_triangle
            - random_repeat_before: {min: 1, max: 4, list: [*any]}
        - *any
    # Only a blue object.
    - side_by_side:
        - permute:
            - {shape: ~, color: blue, size: ~}
            - random_repeat_before: {min: 2, max: 5, list: [*any]}
    # Only the red triangle on the right.
    - side_by_side:
        - random_repeat_before: {min: 2, max: 5, list: [{shape: ~, color: not_blue, size: ~}]}
        - *red_triangle

- name: triangle and square of one color  # task 13
  <<: *settings
  positive_rule: |
    valid(C) :- recursive_contains(C, A), recursive_contains(C, B),
        extract_shape(A, triangle), extract_shape(B, square), same_color(_, [A, B]).
  positive_set:
    # The rule keeps the pairs whose colors match.
    - any_line:
        - permute: [{shape: triangle, color: ~, size: ~}, {shape: square, color: ~, size: ~}]
  negative_set:
    - any_line: [*any, *any]
    # The right shapes in two colors.
    - any_line:
        - permute: [{shape: triangle, color: ~, size: ~}, {shape: square, color: ~, size: ~}]
    # One color, but other shapes.
    - any_line:
        - repeat_before:
            n: 2
            list:
              - pick_before:
                  n: 1
                  list:
                    - {shape: ~, color: red, size: ~}
                    - {shape: ~, color: yellow, size: ~}
                    - {shape: ~, color: green, size: ~}
                    - {shape: ~, color: cyan, size: ~}
                    - {shape: ~, color: blue, size: ~}
                    - {shape: ~, color: magenta, size: ~}

- name: palindrome of three  # task 14
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), reverse(L, L).
  positive_set:
    - any_line:
        - palindrome: [*any, *any]
  negative_set:
    # AAB, then BAA.
    - any_line:
        - repeat: {n: 2, list: [*any]}
        - *any
    - any_line:
        - *any
        - repeat: {n: 2, list: [*any]}

- name: house  # task 15
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), house(X).
  positive_set:
    - quadrant_or_center:
        - stack: [{shape: triangle, color: ~, size: small}, {shape: square, color: ~, size: small}]
    - quadrant_or_center:
        - stack: [{shape: triangle, color: ~, size: large}, {shape: square, color: ~, size: large}]
  negative_set:
    - quadrant_or_center:
        - stack: [*any, *any]

- name: car  # task 16
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), car(X).
  positive_set:
    - quadrant_or_center:
        - side_by_side:
            - repeat: {n: 2, list: [{shape: circle, color: ~, size: ~}]}
  negative_set:
    - quadrant_or_center:
        - side_by_side: [*any, *any]

- name: tower  # task 17
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), tower(X).
  positive_set:
    - quadrant_or_center:
        - stack:
            - random_repeat_before: {min: 2, max: 3, list: [{shape: square, color: ~, size: small}]}
    - quadrant_or_center:
        - stack:
            - random_repeat_before: {min: 2, max: 3, list: [{shape: square, color: ~, size: large}]}
  negative_set:
    - quadrant_or_center:
        - stack:
            - random_repeat_before: {min: 2, max: 3, list: [*any]}

- name: wagon  # task 18
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), wagon(X).
  positive_set:
    - quadrant_or_center:
        - side_by_side:
            - random_repeat_before: {min: 2, max: 3, list: [{shape: square, color: ~, size: small}]}
    - quadrant_or_center:
        - side_by_side:
            - random_repeat_before: {min: 2, max: 3, list: [{shape: square, color: ~, size: large}]}
  negative_set:
    - quadrant_or_center:
        - side_by_side:
            - random_repeat_before: {min: 2, max: 3, list: [*any]}

- name: traffic light  # task 19
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), traffic_light(X).
  positive_set:
    - quadrant_or_center:
        - stack:
            - {shape: circle, color: red, size: small}
            - {shape: circle, color: yellow, size: small}
            - {shape: circle, color: green, size: small}
    - quadrant_or_center:
        - stack:
            - {shape: circle, color: red, size: large}
            - {shape: circle, color: yellow, size: large}
            - {shape: circle, color: green, size: large}
  negative_set:
    - quadrant_or_center:
        - stack:
            - repeat_before: {n: 3, list: [{shape: circle, color: ~, size: ~}]}
