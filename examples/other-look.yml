# Another canvas, background, palette and sizes. The names stay, since the curricula use them.
canvas_size: [180, 180]
bg_color: "#f0ead6"
colors:
  - red: "#d01818"
  - yellow: "#ff8c00"
  - green: "#2e8b57"
  - cyan: "#00a0e0"
  - blue: "#5a20c0"
  - magenta: "#ff60b0"
sizes:
  - small: 13
  - large: 22
