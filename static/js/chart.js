// Draws a plotly figure that the server made, in the page's colours.
const holder = document.getElementById("chart");
const { data, layout } = JSON.parse(document.getElementById("figure").textContent);

function colour(token) {
  holder.style.color = `var(--${token})`;
  return getComputedStyle(holder).color;
}

function draw() {
  data.forEach((trace, index) => {
    trace.marker.color = colour(index ? "amber" : "accent");
    if (trace.error_x) trace.error_x.color = trace.marker.color;
  });
  layout.paper_bgcolor = layout.plot_bgcolor = "transparent";
  layout.font = { family: getComputedStyle(holder).fontFamily, size: 12, color: colour("text") };
  layout.xaxis.gridcolor = colour("line");
  Plotly.newPlot(holder, data, layout, { displayModeBar: false, responsive: true });
}

draw();
addEventListener("themechange", draw);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
