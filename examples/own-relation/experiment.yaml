description: A rule that needs a relation of your own, with it and without
data: {source: "board:Board"}
objects: {finder: plain}
seeds: 1

arms:
  python: {method: objects-rules, rules.predicates: ["my_predicates:diagonal_to"]}
  prolog: {method: objects-rules, rules.background: knowledge.pl}
  without: {method: objects-rules}
