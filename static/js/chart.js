// Draws the plotly figures that the server made, in the page's colours.
const holders = document.querySelectorAll(".chart");
const figureOf = (holder) => JSON.parse(holder.nextElementSibling.textContent);

function colour(holder, token) {
  holder.style.color = `var(--${token})`;
  return getComputedStyle(holder).color;
}

function draw(holder) {
  const { data, layout } = figureOf(holder);
  for (const trace of data) {
    const tone = colour(holder, trace.meta);
    for (const part of ["marker", "line", "error_x", "error_y"]) if (trace[part]) trace[part].color = tone;
    if (trace.type === "box") trace.fillcolor = "transparent";
    if (trace.type === "heatmap") {
      trace.colorscale = [[0, colour(holder, "sunken")], [1, colour(holder, "heat")]];
      trace.textfont = { color: colour(holder, "text") };
    }
  }
  layout.paper_bgcolor = layout.plot_bgcolor = "transparent";
  layout.font = { family: getComputedStyle(holder).fontFamily, size: 12, color: colour(holder, "text") };
  layout.xaxis.zerolinecolor = colour(holder, "muted");
  layout.xaxis.gridcolor = layout.yaxis.gridcolor = colour(holder, "line");
  Plotly.newPlot(holder, data, layout, { displayModeBar: false, responsive: true });
  // A point's `customdata` is the address of the trials behind it.
  holder.on("plotly_click", ({ points: [{ customdata }] }) => customdata && location.assign(customdata));
}

function start() {
  const drawAll = () => holders.forEach(draw);
  drawAll();
  addEventListener("themechange", drawAll);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
}

// Plotly is large, so only pages with a chart load it. Each chart reserves its height first, to avoid a layout shift.
for (const holder of holders) {
  holder.style.height = `${figureOf(holder).layout.height}px`;
  holder.hidden = false;
}
if (holders.length) {
  document.head.append(Object.assign(document.createElement("script"), { src: document.currentScript.dataset.plotly, onload: start }));
}
