description: Rules for your own scenes (give --data a KANDY folder, a curriculum, class folders, or TASK/true and false)
extend: kandy2
only: [objects-rules, objects-cem]

data: {curriculum: null}
search: {tasks: null}
