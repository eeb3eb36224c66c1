"use strict";
const all = (selector) => document.querySelectorAll(selector);
const byId = (id) => document.getElementById(id);

// Text enters the page only as text nodes, so no name is ever read as markup.
function make(tag, attributes, ...children) {
  const drawn = ["svg", "g", "path", "circle", "text", "title"].includes(tag);
  const node = document.createElementNS((drawn ? byId("blank") : document.body).namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

// The choice of a challenger bears on the annex alone. The body is always about the leading one.
function showChallenger() {
  const chooser = byId("challenger");
  const shown = chooser?.value ? chooser.value.split(" ") : null;
  const isShown = (model) => !shown || shown.includes(model);
  const show = (selector, wanted) => {
    for (const node of all(`#annex ${selector}`)) node.toggleAttribute("hidden", !wanted(node.dataset));
  };
  show("[data-models]", ({ models }) => models.split(" ").some(isShown));
  show("[data-quotes]", ({ quotes }) => quotes.split(" ").every(isShown));
  show("[data-chosen]", ({ chosen }) => chosen === (shown ? shown[0] : ""));
  if (chooser) {
    const others = [...chooser.options].filter((option) => option.value && !option.selected).map(({ text }) => text);
    byId("left-out").textContent = shown ? `The annex's tables and charts now leave out: ${others.join(", ")}.` : "";
  }
  all(".long > button").forEach(fold);
}

// Only the rows of the models shown are counted.
function fold(button) {
  const most = Number(button.dataset.rows);
  const open = button.getAttribute("aria-expanded") === "true";
  let more = 0;
  for (const body of button.parentElement.querySelectorAll(".scroll:not([hidden]) tbody")) {
    const rows = [...body.rows].filter((row) => !row.hidden);
    rows.forEach((row, position) => row.classList.toggle("folded", !open && position >= most));
    more = rows.length - most;
  }
  button.hidden = more <= 0;
  button.textContent = open ? "Show fewer rows" : `Show ${more} more ${more === 1 ? "row" : "rows"}`;
}

const study = byId("slices") && JSON.parse(byId("slices").textContent);
const named = (model) =>
  make("span", {}, make("i", { class: `key m${model}` }),
    ...study.models[model].split(/(?<=_)/).flatMap((piece) => [piece, make("wbr", {})]));

function sliceTable(labels, rows, first) {
  const head = ["Model", ...labels].map((label, i) => make("th", { scope: "col", class: i ? "n" : "" }, label));
  const cell = ([text, below, note]) =>
    make("td", { class: note ? "n faint" : "n", title: study.notes[note] }, text, make("small", {}, ` ${below}`));
  const body = rows.map((cells, model) =>
    make("tr", { "data-models": model }, make("th", { scope: "row" }, named(model)),
      ...cells.slice(first, first + labels.length).map(cell)));
  const table = make("table", {}, make("thead", {}, make("tr", {}, ...head)), make("tbody", {}, ...body));
  return make("div", { class: "scroll", tabindex: 0 }, table);
}

// Both axes share one square-root scale: it spreads out small PDs and, unlike a log scale, has a place for zero.
function sliceChart(curves) {
  const top = Math.min(1, 1.05 * Math.max(1e-4, ...Object.values(curves).flat(2)));
  const share = (rate) => Math.sqrt(rate / top);
  const x = (rate) => 56 + 340 * share(rate);
  const y = (rate) => 196 - 188 * share(rate);
  const line = (d, more) => make("path", { d, stroke: "currentColor", fill: "none", "stroke-width": 0.7, ...more });
  const text = (words, place) => make("text", { "text-anchor": "middle", ...place }, words);
  const parts = [line(`M${x(0)} ${y(0)}L${x(top)} ${y(top)}`, { class: "guide" })];
  let last = -1;
  for (const percent of [0, 0.001, 0.01, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 30, 50, 100]) {
    const rate = percent / 100;
    if (rate > top || share(rate) - last < 0.1) continue;
    last = share(rate);
    parts.push(line(`M${x(rate)} ${y(0)}V${y(top)}M${x(0)} ${y(rate)}H${x(top)}`, { class: "grid" }),
      text(`${percent}%`, { x: x(rate), y: 208 }), text(`${percent}%`, { x: 51, y: y(rate) + 3, "text-anchor": "end" }));
  }
  parts.push(text("Mean PD", { x: 226, y: 224 }), text("Default rate", { transform: "translate(14 102) rotate(-90)" }));
  for (const [model, points] of Object.entries(curves)) {
    const whiskers = points.map(([at, , lower, upper]) => `M${x(at)} ${y(lower)}V${y(upper)}`).join("");
    // A calibrated model may lie exactly on its base, which is drawn wider so that it still shows.
    const covered = Object.entries(curves).some(([later, its]) => +later > +model && `${its}` === `${points}`);
    const extra = covered ? 1.2 : 0;
    parts.push(make("g", { class: `m${model}`, "data-models": model },
      line(whiskers, { opacity: 0.5 }),
      line(`M${points.map(([at, rate]) => `${x(at)} ${y(rate)}`).join("L")}`, { "stroke-width": 1.5 + extra }),
      ...points.map(([at, rate]) => make("circle", { cx: x(at), cy: y(rate), r: 2.2 + extra, fill: "currentColor" }))));
  }
  const title = "Reliability of this slice";
  const reading = "Points above the diagonal are PDs that understate risk. The scales are square roots.";
  const keys = Object.keys(curves).map((model) => make("span", { "data-models": model }, named(model)));
  return make("figure", { class: "chart" },
    make("figcaption", {}, make("b", {}, title), make("span", {}, reading)),
    make("div", { class: "legend" }, ...keys),
    make("svg", { viewBox: "0 0 418 230", role: "img" }, make("title", {}, title), ...parts));
}

function showSlice() {
  const slice = study.slices[`${byId("fold").value} ${byId("segment").value}`];
  byId("slice-sentence").textContent = slice ? slice.sentence : study.absent;
  const parts = [];
  if (slice) {
    let first = 0;
    for (const labels of study.columns) {
      parts.push(sliceTable(labels, slice.rows, first));
      first += labels.length;
    }
    for (const note of new Set(slice.rows.flat().map((cell) => cell[2]))) {
      if (note) parts.push(make("p", { class: "note" }, study.notes[note]));
    }
    if (Object.keys(slice.curves).length) parts.push(sliceChart(slice.curves));
  }
  byId("slice").replaceChildren(...parts);
  showChallenger();
}

byId("challenger")?.addEventListener("change", showChallenger);
if (study) {
  for (const id of ["fold", "segment"]) byId(id).addEventListener("change", showSlice);
  showSlice();
}
for (const button of all(".long > button")) {
  button.addEventListener("click", () => {
    button.setAttribute("aria-expanded", button.getAttribute("aria-expanded") !== "true");
    fold(button);
  });
}
showChallenger();

// Unfold what a link points to, and return it.
function unfold(hash) {
  const target = byId(hash.slice(1));
  for (let node = target?.closest("details"); node; node = node.parentElement.closest("details")) node.open = true;
  return target;
}
for (const link of all("a[href^='#']")) {
  link.addEventListener("click", (event) => {
    const target = unfold(link.hash);
    if (window === top) return;
    event.preventDefault(); // a sandboxed frame, such as MLflow's, does not follow links within the page
    target.scrollIntoView();
    (target.querySelector(":scope > summary") ?? target).focus({ preventScroll: true });
  });
}
addEventListener("hashchange", () => unfold(location.hash));
unfold(location.hash)?.scrollIntoView();

// A section that the reader opens goes into the address, so that it can be linked to.
for (const summary of all("details[id] > summary")) {
  const section = summary.parentElement;
  summary.addEventListener("click", () => window === top && !section.open && history.pushState(null, "", `#${section.id}`));
}

addEventListener("beforeprint", () => {
  const closed = all("details:not([open])");
  closed.forEach((details) => (details.open = true));
  addEventListener("afterprint", () => closed.forEach((details) => (details.open = false)), { once: true });
});

// A table that is a little too wide in the reader's font is drawn smaller. One that is far too wide scrolls.
function fitTables() {
  let tables = [...all(".scroll > table")];
  for (const zoom of ["", 0.95, 0.9, 0.85, 0.8, ""]) {
    for (const table of tables) table.style.zoom = zoom;
    tables = tables.filter(({ parentNode: box }) => box.scrollWidth > box.clientWidth);
  }
}
for (const event of ["resize", "change", "click", "toggle"]) {
  addEventListener(event, () => requestAnimationFrame(fitTables), true);
}
fitTables();
