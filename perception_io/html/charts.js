// Draws every chart of a page, in the colours and the font of its style sheet.
const style = getComputedStyle(document.body);
const [paper, ink, quiet, rule] = ["paper", "ink", "quiet", "rule"].map(name => style.getPropertyValue(`--${name}`));
const axis = {
  gridcolor: rule, linecolor: rule, showgrid: true, showline: true, mirror: true, zeroline: false,
  automargin: true, title: { standoff: 8, font: { size: 12 } }, ticklabelstandoff: 4, exponentformat: "none",
};
const template = {
  data: { scatter: [{ marker: { size: 5 }, line: { width: 1.8 } }], bar: [{ marker: { line: { width: 1 } } }] },
  layout: {
    xaxis: axis, yaxis: axis, barmode: "overlay", showlegend: true,
    dragmode: false, // On a phone, dragging must scroll the page.
    paper_bgcolor: paper, plot_bgcolor: paper, font: { family: style.fontFamily, color: quiet },
    margin: { l: 72, r: 16, t: 10, b: 24 },
    legend: { orientation: "h", x: 0.5, xanchor: "center", yref: "container", y: 0, yanchor: "bottom", traceorder: "normal" },
    annotationdefaults: { showarrow: false, yanchor: "bottom", font: { color: ink, weight: 600 } },
  },
};
for (const element of document.querySelectorAll(".chart")) {
  const { data, layout } = JSON.parse(element.dataset.figure);
  Plotly.newPlot(element, data, { ...layout, template }, { responsive: true, displayModeBar: false });
}
