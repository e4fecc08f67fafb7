// Draws each chart. A model that is not picked in the legend is a faint line behind the others.

const FAINT = "#d5d9e0";

// Close rivals are told apart only on a scale that fits them.
function rangeOf(traces) {
  const values = traces.flatMap((trace) => trace.y);
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const margin = (high - low) / 15 || 0.01;
  return [Math.max(low - margin, 0), high + margin];
}

function draw(chart) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  const unpicked = [...document.querySelectorAll("[aria-pressed=false]")].map((each) => each.value);
  const isFaint = (trace) => unpicked.includes(trace.legendgroup);
  const faint = data.filter(isFaint).map((trace) => ({
    ...trace,
    cliponaxis: true,
    line: { color: FAINT, width: 1 },
    marker: { ...trace.marker, color: FAINT, size: 2 },
  }));
  const picked = data.filter((trace) => !isFaint(trace));
  if (data[0].type !== "bar") {
    picked.reverse(); // The leader comes first, and belongs on top.
    if (faint.length && picked.length) layout.yaxis.range = rangeOf(picked);
  }
  Plotly.react(chart, [...faint, ...picked], layout, { displayModeBar: false, responsive: true });
}

document.querySelectorAll(".chart").forEach(draw);

for (const button of document.querySelectorAll(".legend button")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    button.closest("div").querySelectorAll(".chart").forEach(draw);
  });
}
