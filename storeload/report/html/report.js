const axis = {
  gridcolor: "#edf0f5",
  linecolor: "#d5dae3",
  zerolinecolor: "#d5dae3",
  automargin: true,
  ticklabelstandoff: 4,
  fixedrange: true, // Otherwise a finger that scrolls the page zooms a chart instead.
  title: { standoff: 8, font: { size: 12 } },
  separatethousands: true,
  exponentformat: "none",
};
const template = {
  layout: {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#475467" },
    margin: { l: 4, r: 12, t: 8, b: 4 },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    hovermode: "x unified",
    hoverlabel: { namelength: -1 },
    xaxis: axis,
    yaxis: axis,
  },
};
const boxes = document.querySelectorAll(".chart");
const drawn = JSON.parse(document.getElementById("figures").textContent).map(({ data, layout }, index) => {
  const { height = 240 + 10 * Math.max(0, data.length - 2), ...rest } = layout;
  boxes[index].style.height = `${height}px`;
  return Plotly.newPlot(boxes[index], data, { ...rest, template }, { displayModeBar: false, responsive: true });
});
Promise.all(drawn).then(() => document.body.classList.add("drawn"));
