# orchestrator sweep scenes --data examples/shapes/curriculum.yml --set data.config=examples/shapes/config.yml
shapes:
  - triangle: {type: polygon, n: 3, rot: 270}
  - square: {type: polygon, n: 4, rot: 45}
  - pentagon: {type: polygon, n: 5, rot: 270}
  - star: {type: star, n: 5, rot: 90}
  - circle: {type: ellipse, n: 1}
  - oval: {type: ellipse, n: 2}
sizes:
  - small: 16
  - medium: 26
  - large: 38
concept_predicates: concepts.pl
