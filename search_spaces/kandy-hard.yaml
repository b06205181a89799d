description: Rules and CEMs on KANDY's 18 hard tasks (give --data the public generator's output, or its curriculum)
extend: kandy2
only: [objects-rules, objects-cem, multiscale-continual]

data: {curriculum: null}
search: {tasks: 9}

arms:
  multiscale-continual: {epochs: 20}
