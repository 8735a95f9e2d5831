// Plots each chart from the JSON element that follows it, and resizes the charts with the page.

// Both widths are in pixels. A chart that measures less than the minimum is not laid out yet.
const MIN_CHART_WIDTH = 200;
const NARROW_CHART_WIDTH = 500;

const charts = [...document.querySelectorAll(".chart")];
const config = { displayModeBar: false, showTips: false };
// On a touch screen, dragging must scroll the page instead of zooming.
const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";

function plotChart(chart) {
  const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
  const narrowRange = layout.meta?.narrow_range;
  if (narrowRange && chart.clientWidth < NARROW_CHART_WIDTH) layout.xaxis.range = narrowRange;
  return Plotly.newPlot(chart, data, { ...layout, dragmode, width: chart.clientWidth }, config);
}

function resizeCharts() {
  const widths = charts.map((chart) => chart.clientWidth);
  charts.forEach((chart, index) => {
    const width = widths[index];
    if (width > MIN_CHART_WIDTH && chart.layout.width !== width) Plotly.relayout(chart, { width });
  });
}

function setPrintLayout(isPrinting) {
  document.body.classList.toggle("printing", isPrinting);
  resizeCharts();
}

// Browser tests and screenshot scripts wait for this class.
Promise.all(charts.map(plotChart)).then(() => document.body.classList.add("drawn"));

addEventListener("resize", resizeCharts);
addEventListener("beforeprint", () => setPrintLayout(true));
addEventListener("afterprint", () => setPrintLayout(false));
