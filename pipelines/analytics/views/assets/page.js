// Draws the charts and, on the live page, keeps everything fresh.
(() => {
  const REFRESH_MS = 2000;
  const PATIENCE_MS = 10000;

  async function draw() {
    const charts = Object.entries(JSON.parse(document.getElementById("charts").textContent));
    const config = { displayModeBar: false, responsive: true };
    await Promise.all(charts.map(([name, { data, layout }]) => Plotly.react(`chart-${name}`, data, layout, config)));
    document.body.dataset.drawn = "";
  }

  const outline = (page) => Array.from(page.querySelectorAll("main .chart, main [data-fresh]"), (part) => part.id).join();

  // Charts stay in place while the page keeps its outline, so that they keep the reader's zoom.
  function adopt(page) {
    if (outline(page) !== outline(document)) {
      document.querySelectorAll(".chart").forEach((chart) => Plotly.purge(chart));
      document.querySelector("main").replaceWith(page.querySelector("main"));
    }
    for (const fresh of page.querySelectorAll("[data-fresh]")) {
      const shown = document.getElementById(fresh.id);
      if (!shown.isEqualNode(fresh)) shown.replaceChildren(...fresh.childNodes);
    }
  }

  async function refresh() {
    try {
      const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
      if (!response.ok) throw new Error(response.statusText);
      adopt(new DOMParser().parseFromString(await response.text(), "text/html"));
      await draw();
    } catch {
      const status = document.getElementById("status");
      status.className = "";
      status.textContent = "No answer from wireshift analytics: these counts are stale";
    }
    setTimeout(refresh, REFRESH_MS);
  }

  draw();
  if (document.getElementById("status")) setTimeout(refresh, REFRESH_MS);
})();
