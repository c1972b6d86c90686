"use strict";
// The arithmetic is that of models/formula.py. Users' text reaches the page only as textContent.
const UNKNOWN_BIN = 0;
const BLANK_BIN = 1;
const FIRST_BIN = 2;
const MS_PER_DAY = 86400000;
const MAX_REASONS = 10;
const MAX_CLASSES = 6;

const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);
const codes = [...model.classes.keys()];
const inputs = model.names.map((_, column) => byId(`cell${column}`));

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const addScaled = (left, right, scale = 1) => left.map((value, code) => value + scale * right[code]);
const countBelow = (edges, value) => edges.filter((edge) => edge < value).length;
const valueOf = (input) => input.valueAsNumber / (input.type === "number" ? 1 : MS_PER_DAY);

function binOf(input, column) {
  const meansBlank = input.type === "number" && model.blankNumbers.includes(valueOf(input));
  if (input.value === "" || meansBlank) return model.blankBins[column];
  if (input.tagName !== "SELECT") return FIRST_BIN + countBelow(model.edges[column], valueOf(input));
  return input.value === "other" ? UNKNOWN_BIN : FIRST_BIN + Number(input.value);
}

// Blank cells count as unknown, unless training had rows with just those blanks.
function applyBlankPatterns(bins) {
  if (!model.blankPatterns) return bins;
  const [weights, usual] = model.blankPatterns;
  const pattern = sum(weights.filter((_, column) => bins[column] === BLANK_BIN));
  if (usual.includes(pattern)) return bins;
  return bins.map((bin, column) => (bin === BLANK_BIN && weights[column] ? UNKNOWN_BIN : bin));
}

// Each column's or interaction's contribution to the score of each class.
function termsOf(bins) {
  const terms = new Map();
  const isKnown = (column) => bins[column] !== UNKNOWN_BIN;
  const shrinkage = Math.exp(sum(model.logShrinkage.filter((_, column) => !isKnown(column))));
  const add = (columns, values, scale, weight = shrinkage) => {
    const before = terms.get(`${columns}`)?.contributions ?? codes.map(() => 0);
    terms.set(`${columns}`, { columns, contributions: addScaled(before, values, scale * weight) });
  };
  for (const [columns, runs, cells] of model.tables) {
    const offsets = runs.map(([ends, byRun], axis) => byRun[countBelow(ends, bins[columns[axis]])]);
    const cell = sum(offsets);
    add(columns, cells[cell], 1 / model.points);
    if (columns.length < 3) continue;
    // A table of three columns includes its three pairs, which are shown as terms of their value.
    for (const axis of columns.keys()) {
      const pair = cells[cell - offsets[axis]];
      add(columns.filter((_, other) => other !== axis), pair, 1 / model.points);
      add(columns, pair, -1 / model.points);
    }
  }
  for (const [column, means, stds] of model.gaussianTerms) {
    if (!isKnown(column)) continue;
    const x = valueOf(inputs[column]);
    add([column], stds.map((std, code) => -Math.log(std) - ((x - means[code]) / std) ** 2 / 2), 1);
  }
  for (const [column, knots, heights] of model.piecewiseLinearTerms) {
    if (!isKnown(column)) continue;
    const left = bins[column] - FIRST_BIN;
    const fraction = (valueOf(inputs[column]) - knots[left]) / (knots[left + 1] - knots[left]);
    const rise = addScaled(heights[left + 1], heights[left], -1);
    const densities = addScaled(heights[left], rise, Math.min(Math.max(fraction, 0), 1));
    add([column], densities.map(Math.log), 1);
  }
  if (model.marginals) {
    const [curves, redundancies] = model.marginals;
    const backoff = (1 - shrinkage) / (1 + sum(redundancies.filter((_, column) => isKnown(column))));
    for (const [column, cells] of curves) add([column], cells[bins[column]], 1 / model.points, backoff);
  }
  return [...terms.values()];
}

// The best-scoring class among those that the decision rule allows.
function decide(scores, probabilities) {
  let allowed = [...scores];
  if (model.threshold) {
    const [positive, threshold] = model.threshold;
    allowed[positive] = probabilities[positive] >= threshold ? Infinity : -Infinity;
  } else if (model.costs) {
    const [costs, tolerance] = model.costs;
    const expectedCost = (predicted) => sum(probabilities.map((p, code) => p * costs[code][predicted]));
    const expected = codes.map(expectedCost);
    const maxCost = Math.min(...expected) + tolerance;
    allowed = scores.map((score, code) => (expected[code] <= maxCost ? score : -Infinity));
  }
  const best = Math.max(...allowed);
  return model.tieOrder.find((code) => allowed[code] >= best - model.tieTolerance);
}

function percent(probability) {
  if (probability > 0 && probability < 0.0005) return "<0.1%";
  return probability >= 0.9995 && probability < 1 ? ">99.9%" : `${(100 * probability).toFixed(1)}%`;
}

function signed(logOdds) {
  const size = Math.abs(logOdds);
  const text = size > -model.ruledOut ? "∞" : size < 1e4 ? size.toFixed(2) : size.toExponential(0);
  return (logOdds <= -0.005 ? "−" : "+") + text;
}

// The bar runs between two positions, given as fractions of its cell's width.
function addLine(table, name, figure, exact, from, to) {
  const row = table.insertRow();
  row.dataset.exact = exact;
  row.appendChild(document.createElement("th")).textContent = name;
  Object.assign(row.insertCell(), { className: "figure", textContent: figure });
  const cell = Object.assign(row.insertCell(), { className: "bar" });
  const bar = cell.appendChild(document.createElement("i"));
  bar.classList.toggle("against", to < from);
  bar.style.marginLeft = `${100 * Math.min(from, to)}%`;
  bar.style.width = `${100 * Math.abs(to - from)}%`;
}

// The largest contributions to the log odds of one class against another.
function showReasons(terms, scores, one, other) {
  const table = byId("reasons");
  const logOdds = (contributions) => contributions[one] - contributions[other];
  const named = (columns) => columns.map((column) => model.names[column]).join(" × ");
  const all = terms.map(({ columns, contributions }) => [named(columns), logOdds(contributions)]);
  all.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const lines = all.slice(0, MAX_REASONS).filter(([, size]) => Math.abs(size) >= 0.005);
  const rest = sum(all.slice(lines.length).map(([, size]) => size));
  if (Math.abs(rest) > 1e-9) lines.push([table.dataset.rest, rest]);
  lines.push([table.dataset.prior, logOdds(model.logPrior)], [table.dataset.total, logOdds(scores)]);
  const longest = Math.max(2, ...lines.map(([, size]) => Math.abs(size)));
  table.replaceChildren();
  for (const [name, size] of lines) {
    addLine(table, name, signed(size), size, 0.5, 0.5 + size / longest / 2);
  }
  byId("for").textContent = model.classes[one];
  byId("against").textContent = model.classes[other];
}

function update() {
  let terms = termsOf(applyBlankPatterns(inputs.map(binOf)));
  let scores = terms.reduce((total, term) => addScaled(total, term.contributions), model.logPrior);
  if (Math.max(...scores) < model.ruledOut) {
    terms = [];
    scores = model.logPrior;
  }
  const best = Math.max(...scores);
  const odds = scores.map((score) => Math.exp(score - best));
  const probabilities = odds.map((value) => value / sum(odds));
  const predicted = decide(scores, probabilities);
  byId("prediction").textContent = model.classes[predicted];
  byId("probability").textContent = percent(probabilities[predicted]);

  const ranked = [...codes].sort((a, b) => scores[b] - scores[a]);
  byId("probabilities").replaceChildren();
  for (const code of codes.filter((code) => ranked.indexOf(code) < MAX_CLASSES)) {
    const probability = probabilities[code];
    addLine(byId("probabilities"), model.classes[code], percent(probability), probability, 0, probability);
  }
  // With two classes the sides stay put, so that the bars do not flip as one types.
  const rarer = Number(model.logPrior[1] <= model.logPrior[0]);
  const one = codes.length === 2 ? (model.threshold?.[0] ?? rarer) : predicted;
  showReasons(terms, scores, one, ranked.find((code) => code !== one) ?? one);

  inputs.forEach((input, column) => {
    const slider = byId(`slider${column}`);
    if (!slider) return;
    const value = valueOf(input);
    byId(`outside${column}`).hidden = !(value < Number(slider.min) || value > Number(slider.max));
    if (document.activeElement !== slider) slider.value = value;
  });
}

function slide(slider) {
  const input = byId(slider.id.replace("slider", "cell"));
  const step = Number(slider.dataset.step);
  const round = Number((Math.round(slider.value / step) * step).toPrecision(14));
  const value = Math.min(Math.max(round, slider.min), slider.max);
  input.valueAsNumber = input.type === "number" ? value : Math.round(value * 86400) * 1000;
}

// A click on a slider's thumb moves nothing, but should fill its cell.
for (const event of ["input", "click"]) {
  byId("row").addEventListener(event, ({ target }) => {
    if (target.type === "range") slide(target);
    update();
  });
}
byId("row").addEventListener("reset", () => setTimeout(update));
byId("row").addEventListener("submit", (event) => event.preventDefault());
update();
