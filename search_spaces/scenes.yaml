description: Rules for your own scenes (give --data a KANDY folder, a curriculum, class folders, TASK/true and false, or symbols)
extend: kandy2
only: [objects-rules, objects-cem]

data: {curriculum: null}
search: {tasks: null}
