// Each canvas is followed by its data, as [label, count] pairs. Chart.js comes with unfold.
(() => {
  const getColor = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

  // A plugin that labels each bar with its count.
  const countLabels = {
    id: "counts",
    afterDatasetsDraw(chart) {
      const { ctx, data, options } = chart;
      const isHorizontal = options.indexAxis === "y";
      Object.assign(ctx, {
        fillStyle: getColor("ink"),
        font: "600 12px Inter",
        textAlign: isHorizontal ? "left" : "center",
        textBaseline: isHorizontal ? "middle" : "bottom",
      });
      chart.getDatasetMeta(0).data.forEach(({ x, y }, index) => {
        const count = data.datasets[0].data[index];
        if (count) ctx.fillText(count.toLocaleString("en"), isHorizontal ? x + 6 : x, isHorizontal ? y : y - 4);
      });
    },
  };

  const buildBarChart = (pairs, isHorizontal) => ({
    type: "bar",
    plugins: [countLabels],
    data: {
      labels: pairs.map(([label]) => label),
      datasets: [
        {
          data: pairs.map(([, count]) => count),
          backgroundColor: getColor("series-1"),
          borderRadius: 4,
          maxBarThickness: isHorizontal ? 14 : 32,
        },
      ],
    },
    options: {
      indexAxis: isHorizontal ? "y" : "x",
      layout: { padding: isHorizontal ? { right: 44 } : { top: 20 } },
      plugins: { legend: { display: false } },
      scales: {
        [isHorizontal ? "x" : "y"]: { display: false, beginAtZero: true, bounds: "data" },
        [isHorizontal ? "y" : "x"]: {
          grid: { display: false },
          border: { color: getColor("line") },
          ticks: { autoSkip: !isHorizontal, autoSkipPadding: 10, maxRotation: 0 },
        },
      },
    },
  });

  const buildDoughnutChart = (pairs) => ({
    type: "doughnut",
    data: {
      labels: pairs.map(([label, count]) => `${label} (${count.toLocaleString("en")})`),
      datasets: [
        {
          data: pairs.map(([, count]) => count),
          backgroundColor: pairs.map((_, index) => getColor(`series-${index + 1}`)),
          borderColor: getColor("card"),
          borderWidth: 3,
          borderRadius: 5,
        },
      ],
    },
    options: {
      cutout: "66%",
      plugins: {
        legend: { position: "bottom", labels: { usePointStyle: true, boxHeight: 7, padding: 12 } },
        tooltip: { callbacks: { label: () => "" } },
      },
    },
  });

  function drawCharts() {
    Object.assign(Chart.defaults, { color: getColor("muted"), maintainAspectRatio: false, animation: false });
    Chart.defaults.font.family = "Inter";
    for (const canvas of document.querySelectorAll("canvas[data-chart]")) {
      const pairs = JSON.parse(canvas.nextElementSibling.textContent);
      const kind = canvas.dataset.chart;
      Chart.getChart(canvas)?.destroy();
      new Chart(canvas, kind === "doughnut" ? buildDoughnutChart(pairs) : buildBarChart(pairs, kind === "rows"));
    }
  }

  Promise.all(["12px Inter", "600 12px Inter"].map((font) => document.fonts.load(font))).then(() => {
    drawCharts();
    new MutationObserver(drawCharts).observe(document.documentElement, { attributeFilter: ["class"] }); // the class holds the theme
  });
})();
