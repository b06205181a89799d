# Put class folders in my-photos/ beside this file, or give --data. Without `concepts.file`, a language model
# proposes the concepts.
description: Your photographs in three experiences, with a concept bottleneck model beside class means
extend: photos
only: [cbm-joint, ncm]

data:
  path: my-photos
  experiences: 3
  order: 7 # A seed that shuffles the classes.
fixed:
  buffer.per_class: 5
