"use strict";
// The arithmetic is that of model/formula.py. Users' text reaches the page only as textContent.
const byId = (id) => document.getElementById(id);
const model = JSON.parse(byId("model").textContent);
const [UNKNOWN, BLANK, FIRST, DAY, MOST_REASONS, MOST_CLASSES] = [0, 1, 2, 86400000, 10, 6];
const codes = [...model.classes.keys()];
const inputs = model.names.map((_, at) => byId(`cell${at}`));

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const plus = (one, other, times = 1) => one.map((own, code) => own + times * other[code]);
const below = (edges, value) => edges.filter((edge) => edge < value).length;
const valueOf = (input) => input.valueAsNumber / (input.type === "number" ? 1 : DAY);

function binOf(input, at) {
  const meansBlank = input.type === "number" && model.blankNumbers.includes(valueOf(input));
  if (input.value === "" || meansBlank) return model.blanks[at];
  if (input.tagName !== "SELECT") return FIRST + below(model.cuts[at], valueOf(input));
  return input.value === "other" ? UNKNOWN : FIRST + Number(input.value);
}

// Blank cells are unknown, unless training had rows with just those blanks.
function withUnusualBlanks(bins) {
  if (!model.blankPatterns) return bins;
  const [weights, usual] = model.blankPatterns;
  if (usual.includes(sum(weights.filter((_, at) => bins[at] === BLANK)))) return bins;
  return bins.map((bin, at) => (bin === BLANK && weights[at] ? UNKNOWN : bin));
}

// What each set of columns says jointly, by class.
function termsOf(bins) {
  const terms = new Map();
  const trust = Math.exp(sum(model.fading.filter((_, at) => bins[at] === UNKNOWN)));
  const add = (columns, evidence, times, weight = trust) => {
    const before = terms.get(`${columns}`)?.evidence ?? codes.map(() => 0);
    terms.set(`${columns}`, { columns, evidence: plus(before, evidence, times * weight) });
  };
  for (const [columns, runs, lines] of model.tables) {
    const offsets = runs.map(([ends, own], axis) => own[below(ends, bins[columns[axis]])]);
    const line = sum(offsets);
    add(columns, lines[line], 1 / model.points);
    for (const axis of columns.length === 3 ? columns.keys() : []) {
      const pair = lines[line - offsets[axis]];
      add(columns.filter((_, other) => other !== axis), pair, 1 / model.points);
      add(columns, pair, -1 / model.points);
    }
  }
  for (const [at, means, spreads] of model.bells.filter(([at]) => bins[at] !== UNKNOWN)) {
    const x = valueOf(inputs[at]);
    add([at], spreads.map((own, code) => -Math.log(own) - ((x - means[code]) / own) ** 2 / 2), 1);
  }
  for (const [at, knots, heights] of model.ramps.filter(([at]) => bins[at] !== UNKNOWN)) {
    const left = bins[at] - FIRST;
    const along = (valueOf(inputs[at]) - knots[left]) / (knots[left + 1] - knots[left]);
    const rise = plus(heights[left + 1], heights[left], -1);
    add([at], plus(heights[left], rise, Math.min(Math.max(along, 0), 1)).map(Math.log), 1);
  }
  if (model.marginals) {
    const [curves, redundancies] = model.marginals;
    const backoff = (1 - trust) / (1 + sum(redundancies.filter((_, at) => bins[at] !== UNKNOWN)));
    for (const [at, lines] of curves) add([at], lines[bins[at]], 1 / model.points, backoff);
  }
  return [...terms.values()];
}

// The first class with the most merit, which is its score unless the rule bars it.
function decide(scores, shares) {
  let merits = [...scores];
  if (model.threshold) {
    const [positive, least] = model.threshold;
    merits[positive] = shares[positive] >= least ? Infinity : -Infinity;
  } else if (model.costs) {
    const [costs, slack] = model.costs;
    const expected = codes.map((answer) => sum(shares.map((own, code) => own * costs[code][answer])));
    const cheap = Math.min(...expected) + slack;
    merits = scores.map((score, code) => (expected[code] <= cheap ? score : -Infinity));
  }
  const most = Math.max(...merits);
  return model.precedence.find((code) => merits[code] >= most - model.tie);
}

function percent(share) {
  if (share > 0 && share < 0.0005) return "<0.1%";
  return share >= 0.9995 && share < 1 ? ">99.9%" : `${(100 * share).toFixed(1)}%`;
}

function signed(lead) {
  const size = Math.abs(lead);
  const text = size > -model.ruledOut ? "∞" : size < 1e4 ? size.toFixed(2) : size.toExponential(0);
  return (lead <= -0.005 ? "−" : "+") + text;
}

// A bar runs between two places, as shares of its cell's width.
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

function showReasons(terms, scores, one, other) {
  const table = byId("reasons");
  const lead = (evidence) => evidence[one] - evidence[other];
  const named = (columns) => columns.map((at) => model.names[at]).join(" × ");
  const all = terms.map(({ columns, evidence }) => [named(columns), lead(evidence)]);
  all.sort(([, a], [, b]) => Math.abs(b) - Math.abs(a));
  const lines = all.slice(0, MOST_REASONS).filter(([, size]) => Math.abs(size) >= 0.005);
  const rest = sum(all.slice(lines.length).map(([, size]) => size));
  if (Math.abs(rest) > 1e-9) lines.push([table.dataset.rest, rest]);
  lines.push([table.dataset.prior, lead(model.logPrior)], [table.dataset.total, lead(scores)]);
  const longest = Math.max(2, ...lines.map(([, size]) => Math.abs(size)));
  table.replaceChildren();
  for (const [name, size] of lines) {
    addLine(table, name, signed(size), size, 0.5, 0.5 + size / longest / 2);
  }
  byId("for").textContent = model.classes[one];
  byId("against").textContent = model.classes[other];
}

function update() {
  let terms = termsOf(withUnusualBlanks(inputs.map(binOf)));
  let scores = terms.reduce((total, term) => plus(total, term.evidence), model.logPrior);
  if (Math.max(...scores) < model.ruledOut) [terms, scores] = [[], model.logPrior];
  const best = Math.max(...scores);
  const odds = scores.map((score) => Math.exp(score - best));
  const shares = odds.map((own) => own / sum(odds));
  const answer = decide(scores, shares);
  byId("prediction").textContent = model.classes[answer];
  byId("probability").textContent = percent(shares[answer]);

  const ranked = [...codes].sort((a, b) => scores[b] - scores[a]);
  byId("probabilities").replaceChildren();
  for (const code of codes.filter((code) => ranked.indexOf(code) < MOST_CLASSES)) {
    const share = shares[code];
    addLine(byId("probabilities"), model.classes[code], percent(share), share, 0, share);
  }
  // With two classes the sides stay put, so that the bars can be watched.
  const rarer = Number(model.logPrior[1] <= model.logPrior[0]);
  const one = codes.length === 2 ? (model.threshold?.[0] ?? rarer) : answer;
  showReasons(terms, scores, one, ranked.find((code) => code !== one) ?? one);

  inputs.forEach((input, at) => {
    const slider = byId(`slider${at}`);
    if (!slider) return;
    const value = valueOf(input);
    byId(`outside${at}`).hidden = !(value < Number(slider.min) || value > Number(slider.max));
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
