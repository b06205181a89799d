# Three tasks, the last of which reuses the first two. See it with:
#   orchestrator generate examples/curriculum.yml --preview
- &task
  name: a red object
  samples: 120
  train_split: 0.6
  val_split: 0.2
  noisy_color: true
  noisy_size: true
  positive_set:
    - quadrant_or_center: [{shape: ~, color: red, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: ~, color: not_red, size: ~}]

- <<: *task
  name: a triangle
  positive_set:
    - quadrant_or_center: [{shape: triangle, color: ~, size: ~}]
  negative_set:
    - quadrant_or_center: [{shape: not_triangle, color: ~, size: ~}]

- <<: *task
  name: a red triangle in a row
  # Prolog decides each label: a negative that happens to satisfy the rule is drawn again.
  positive_rule: |
    valid(Scene) :- contains(Scene, Object), extract_color(Object, red), extract_shape(Object, triangle).
  positive_set:
    - any_line:
        - permute:
            - {shape: triangle, color: red, size: ~}
            - random_repeat_before: {min: 1, max: 2, list: [{shape: ~, color: ~, size: ~}]}
  negative_set:
    # Hard negatives: red and a triangle are both there, but not together.
    - any_line:
        - permute:
            - {shape: triangle, color: not_red, size: ~}
            - {shape: not_triangle, color: red, size: ~}
    - any_line:
        - random_repeat_before: {min: 2, max: 3, list: [{shape: ~, color: ~, size: ~}]}
