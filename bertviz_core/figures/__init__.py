"""Arrays to Plotly figures. Each function takes the `Palette` of the visitor's theme."""
