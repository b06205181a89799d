# KANDY-2: one line of one to five objects. "Few" is two or three, "many" is four or five.
# Written from appendix A.2 of the paper on unsupervised concept discovery that introduced it.
# A scene that disagrees with its task's rule is rejected, so a set may list more than its class.
# A lone object's alignment cannot be seen, so "vertical" in tasks 5 and 11 asks for two objects.

- name: one or many  # task 0
  <<: &settings
    samples: 200
    train_split: 0.8
    val_split: 0.1
    noisy_color: true
    noisy_size: true
    gamma: 1.0
    beta: 1.0
    line_concepts: true
  positive_rule: |
    valid(C) :- extract_children(C, L), length(L, N), N =:= 1.
  positive_set:
    - any_line: [&any {shape: ~, color: ~, size: ~}]
  negative_set:
    - any_line:
        - random_repeat_before: {min: 4, max: 5, list: [*any]}

- name: few or many  # task 1
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), length(L, N), between(2, 3, N).
  positive_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 3, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 4, max: 5, list: [*any]}

- name: few or one  # task 2
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), length(L, N), N > 1.
  positive_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 3, list: [*any]}
  negative_set:
    - any_line: [*any]

- name: diagonal  # task 3
  <<: *settings
  positive_rule: |
    valid(C) :- extract_operator(C, Op), diag(Op).
  positive_set:
    - any_diag:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}
  negative_set:
    - any_non_diag:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}

- name: vertical  # task 4
  <<: *settings
  positive_rule: |
    valid(C) :- extract_operator(C, stack).
  positive_set:
    - stack:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}
  negative_set:
    - side_by_side:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}

- name: vertical or few  # task 5
  <<: *settings
  positive_rule: |
    valid(C) :- extract_op_and_chld(C, Op, [_, _|_]), member(Op, [stack, stack_reduce_bb]).
    valid(C) :- extract_children(C, L), length(L, N), between(2, 3, N).
  positive_set:
    - stack:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}
    - any_line:
        - random_repeat_before: {min: 2, max: 3, list: [*any]}
  negative_set:
    # De Morgan: not vertical, and one or many.
    - any_line: [*any]
    - side_by_side:
        - random_repeat_before: {min: 4, max: 5, list: [*any]}
    - any_diag:
        - random_repeat_before: {min: 4, max: 5, list: [*any]}

- name: few on the falling diagonal  # task 6
  <<: *settings
  positive_rule: |
    valid(C) :- extract_op_and_chld(C, diag_ul_lr, L), length(L, N), between(2, 3, N).
  positive_set:
    - diag_ul_lr:
        - random_repeat_before: {min: 2, max: 3, list: [*any]}
  negative_set:
    # De Morgan: another line,
    - pick_before:
        n: 1
        list:
          - stack:
              - random_repeat_before: {min: 2, max: 5, list: [*any]}
          - side_by_side:
              - random_repeat_before: {min: 2, max: 5, list: [*any]}
          - diag_ll_ur:
              - random_repeat_before: {min: 2, max: 5, list: [*any]}
    # or the wrong count: one object, or (twice as often) many on the same diagonal.
    - pick_before:
        n: 1
        list:
          - any_line: [*any]
          - &many_falling
            diag_ul_lr:
              - random_repeat_before: {min: 4, max: 5, list: [*any]}
          - *many_falling

- name: triangle  # task 7
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_shape(X, triangle).
  positive_set:
    - any_line:
        - permute:
            - {shape: triangle, color: ~, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: not_triangle, color: ~, size: ~}]}

- name: square  # task 8
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_shape(X, square).
  positive_set:
    - any_line:
        - permute:
            - {shape: square, color: ~, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: not_square, color: ~, size: ~}]}

- name: circle  # task 9
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_shape(X, circle).
  positive_set:
    - any_line:
        - permute:
            - {shape: circle, color: ~, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: not_circle, color: ~, size: ~}]}

- name: few squares  # task 10
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), length(L, N), between(2, 3, N), same_shape(square, L).
  positive_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 3, list: [{shape: square, color: ~, size: ~}]}
  negative_set:
    # Squares, but not few.
    - pick_before:
        n: 1
        list:
          - any_line: [{shape: square, color: ~, size: ~}]
          - any_line:
              - random_repeat_before: {min: 4, max: 5, list: [{shape: square, color: ~, size: ~}]}
    # Few, but not all squares.
    - any_line:
        - random_repeat_before: {min: 2, max: 3, list: [*any]}

- name: vertical or circle  # task 11
  <<: *settings
  positive_rule: |
    valid(C) :- extract_op_and_chld(C, Op, [_, _|_]), member(Op, [stack, stack_reduce_bb]).
    valid(C) :- contains(C, X), extract_shape(X, circle).
  positive_set:
    - stack:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}
    - any_line:
        - permute:
            - {shape: circle, color: ~, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: not_circle, color: ~, size: ~}]}

- name: red  # task 12
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, red).
  positive_set:
    - any_line:
        - permute:
            - {shape: ~, color: red, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: ~, color: not_red, size: ~}]}

- name: green  # task 13
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, green).
  positive_set:
    - any_line:
        - permute:
            - {shape: ~, color: green, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: ~, color: not_green, size: ~}]}

- name: blue  # task 14
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, blue).
  positive_set:
    - any_line:
        - permute:
            - {shape: ~, color: blue, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: ~, color: not_blue, size: ~}]}

- name: yellow  # task 15
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, yellow).
  positive_set:
    - any_line:
        - permute:
            - {shape: ~, color: yellow, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: ~, color: not_yellow, size: ~}]}

- name: magenta  # task 16
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, magenta).
  positive_set:
    - any_line:
        - permute:
            - {shape: ~, color: magenta, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: ~, color: not_magenta, size: ~}]}

- name: cyan  # task 17
  <<: *settings
  positive_rule: |
    valid(C) :- contains(C, X), extract_color(X, cyan).
  positive_set:
    - any_line:
        - permute:
            - {shape: ~, color: cyan, size: ~}
            - random_repeat_before: {min: 0, max: 4, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [{shape: ~, color: not_cyan, size: ~}]}

- name: few with a red square  # task 18
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), length(L, N), between(2, 3, N),
        member(X, L), extract_shape(X, square), extract_color(X, red).
  positive_set:
    - any_line:
        - permute:
            - {shape: square, color: red, size: ~}
            - random_repeat_before: {min: 1, max: 2, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 1, max: 5, list: [*any]}

- name: many with a blue object and a circle  # task 19
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), length(L, N), N > 3,
        exists_color(blue, L), exists_shape(circle, L).
  positive_set:
    - any_line:
        - permute:
            - {shape: ~, color: blue, size: ~}
            - {shape: circle, color: ~, size: ~}
            - random_repeat_before: {min: 2, max: 3, list: [*any]}
  negative_set:
    # Not many.
    - any_line:
        - random_repeat_before: {min: 1, max: 3, list: [*any]}
    # Many, but none is blue or a circle.
    - any_line:
        - random_repeat_before: {min: 4, max: 5, list: [{shape: not_circle, color: not_blue, size: ~}]}

- name: same shape  # task 20
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), same_shape(_, L).
  positive_set:
    - &same_shape
      any_line:
        - random_repeat_before:
            min: 2
            max: 5
            list:
              - pick_before:
                  n: 1
                  list:
                    - {shape: triangle, color: ~, size: ~}
                    - {shape: square, color: ~, size: ~}
                    - {shape: circle, color: ~, size: ~}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}

- name: same color  # task 21
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), same_color(_, L).
  positive_set:
    - &same_color
      any_line:
        - random_repeat_before:
            min: 2
            max: 5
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
  negative_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}

- name: same size  # task 22
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), same_size(_, L).
  positive_set:
    - &same_size
      any_line:
        - random_repeat_before:
            min: 2
            max: 5
            list:
              - pick_before:
                  n: 1
                  list:
                    - {shape: ~, color: ~, size: small}
                    - {shape: ~, color: ~, size: large}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}

- name: identical  # task 23
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), same_shape(_, L), same_color(_, L), same_size(_, L).
  positive_set:
    - any_line:
        - random_repeat: {min: 2, max: 5, list: [*any]}
  negative_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}

- name: a shared attribute  # task 24
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), same_attribute(L).
  positive_set:
    - *same_shape
    - *same_color
    - *same_size
  negative_set:
    - any_line:
        - random_repeat_before: {min: 2, max: 5, list: [*any]}

- name: same color with a circle  # task 25
  <<: *settings
  positive_rule: |
    valid(C) :- extract_children(C, L), same_color(_, L), exists_shape(circle, L).
  positive_set:
    # The rule keeps the lines with a circle.
    - *same_color
  negative_set:
    # One color, but no circle.
    - any_line:
        - random_repeat_before:
            min: 2
            max: 5
            list:
              - pick_before:
                  n: 1
                  list:
                    - {shape: not_circle, color: red, size: ~}
                    - {shape: not_circle, color: yellow, size: ~}
                    - {shape: not_circle, color: green, size: ~}
                    - {shape: not_circle, color: cyan, size: ~}
                    - {shape: not_circle, color: blue, size: ~}
                    - {shape: not_circle, color: magenta, size: ~}
    # A circle, but several colors.
    - any_line:
        - permute:
            - {shape: circle, color: ~, size: ~}
            - random_repeat_before: {min: 1, max: 4, list: [*any]}
