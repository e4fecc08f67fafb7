// Draws each chart. A model that is not picked in the legend is a faint line behind the others.

const FAINT = "#d5d9e0";

function draw(chart) {
  const { data, layout } = JSON.parse(chart.dataset.figure);
  const unpicked = [...document.querySelectorAll("[aria-pressed=false]")].map((each) => each.value);
  const isFaint = (trace) => unpicked.includes(trace.legendgroup);
  const faint = data.filter(isFaint).map((trace) => ({
    ...trace,
    line: { color: FAINT, width: 1 },
    marker: { ...trace.marker, color: FAINT, size: 2 },
  }));
  // The leader comes first, and is drawn last so that it is on top. Bars keep their order.
  const picked = data.filter((trace) => !isFaint(trace));
  if (data[0].type !== "bar") picked.reverse();
  Plotly.react(chart, [...faint, ...picked], layout, { displayModeBar: false, responsive: true });
}

document.querySelectorAll(".chart").forEach(draw);

for (const button of document.querySelectorAll(".legend button")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") === "false");
    button.closest("div").querySelectorAll(".chart").forEach(draw);
  });
}
