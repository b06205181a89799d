- &task
  name: a star
  samples: 160
  train_split: 0.5
  val_split: 0.25
  noisy_size: true
  rot_noise: 180
  positive_rule: valid(C) :- contains(C, X), extract_shape(X, star).
  positive_set: &any
    - any_line:
        - random_sample_before: {min: 2, max: 3, list: [{shape: ~}]}
  negative_set: *any

- <<: *task
  name: a pentagon and no oval
  positive_rule: |
    valid(C) :- extract_children(C, L), exists_shape(pentagon, L), \+ exists_shape(oval, L).
  positive_set: &distinct
    - any_line:
        - random_pick_before: {min: 2, max: 3, list: [{shape: pentagon}, {shape: oval}, {shape: ~}, {shape: ~}]}
  negative_set: *distinct

- <<: *task
  name: one shape
  positive_rule: valid(C) :- extract_children(C, L), same_shape(_, L).
  positive_set:
    - any_line:
        - ground_together:
            props: {shape: ~}
            list: &three [{shape: ~}, {shape: ~}, {shape: ~}]
  negative_set:
    - any_line:
        - subset_ground_together: {props: {color: ~, size: ~}, list: *three}

- <<: *task
  name: one colour
  positive_rule: valid(C) :- extract_children(C, L), same_color(_, L).
  positive_set: &sometimes
    - any_line:
        - random_ground_together: {props: {color: red|green|blue}, list: *three}
    - any_line:
        - random_pick:
            min: 2
            max: 3
            list:
              - random_subset_ground_together: {props: {color: ~, shape: ~}, list: *three}
    - any_line:
        - random_sample: {min: 2, max: 3, list: *three}
  negative_set: *sometimes
