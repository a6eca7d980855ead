// Draws the plotly figures that the server made, in the page's colours.
function colour(holder, token) {
  holder.style.color = `var(--${token})`;
  return getComputedStyle(holder).color;
}

function draw(holder) {
  const { data, layout } = JSON.parse(holder.nextElementSibling.textContent);
  for (const trace of data) {
    const tone = colour(holder, trace.meta);
    for (const part of ["marker", "line", "error_x", "error_y"]) if (trace[part]) trace[part].color = tone;
    if (trace.type === "box") trace.fillcolor = "transparent";
  }
  layout.paper_bgcolor = layout.plot_bgcolor = "transparent";
  layout.font = { family: getComputedStyle(holder).fontFamily, size: 12, color: colour(holder, "text") };
  layout.xaxis.zerolinecolor = colour(holder, "muted");
  layout.xaxis.gridcolor = layout.yaxis.gridcolor = colour(holder, "line");
  holder.hidden = false;
  Plotly.newPlot(holder, data, layout, { displayModeBar: false, responsive: true });
}

const drawAll = () => document.querySelectorAll(".chart").forEach(draw);

drawAll();
addEventListener("themechange", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
