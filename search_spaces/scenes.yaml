description: Rules for your own scenes (give --data a KANDY folder, a curriculum, or TASK/true and false folders)
extend: kandy2
only: [objects-rules, objects-cem]

data: {curriculum: null}
search: {tasks: null}
